"""What was measured when rules were learned, in sentences. They are comments, so they can follow the rules in a file.

# Accuracy 74.2%, AUC 0.781, 12 terms.
# Always giving the commonest class is right for 70.0%.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rulewright.grammar.values import counted, rounded

if TYPE_CHECKING:
    from rulewright.grammar.origin import Scores

RARE = 0.15  # Below this share of the rows, never giving a class is so accurate that accuracy says little.


def has_rare_class(baseline: float | None) -> bool:
    """Whether headlines should lead with ranking, given the share of the commonest class."""
    return baseline is not None and baseline > 1 - RARE


def summary(scores: Scores, terms: int) -> str:
    sentences = [*_headline(scores, counted(terms, "term")), *_how_measured(scores), *_against_model(scores)]
    return "\n".join("# " + sentence.replace("\n", " ") for sentence in sentences)


def _headline(scores: Scores, size: str) -> Iterator[str]:
    if scores.mae is not None:
        error = f"{scores.mae:,.0f}" if scores.mae >= 1000 else f"{scores.mae:.3g}"
        lead = "Mean error" if scores.r2 is None else f"R squared {scores.r2:.3f}, mean error"
        yield f"{lead} {error}, {size}."
    elif scores.accuracy is not None:
        area = "" if scores.auc is None else f", AUC {scores.auc:.3f}"
        baseline = f"giving the commonest class is right for {scores.baseline:.1%}"
        if scores.auc is not None and has_rare_class(scores.baseline):
            yield f"Gini {2 * scores.auc - 1:.3f}{area}, {size}."
            yield f"Accuracy is {scores.accuracy:.1%}, which says little, as always {baseline}."
        else:
            yield f"Accuracy {scores.accuracy:.1%}{area}, {size}."
            yield f"Always {baseline}."
    else:
        yield f"{size}."
    if scores.coverage is not None:
        yield f"The 80% range holds {scores.coverage:.1%} of the true amounts."
    if scores.naive is not None:
        yield f"Saying that the last move repeats is right for {scores.naive:.1%}."
    if scores.naive_mae is not None:
        yield f"Saying that the value stays has a mean error of {rounded(scores.naive_mae)}."


def _how_measured(scores: Scores) -> Iterator[str]:
    if scores.how is not None:
        lead = "Accuracy" if scores.rows is None else f"Measured on {scores.rows:,} rows that the fit did not see"
        yield f"{lead}: {scores.how}."
    if scores.undecided:
        yield f"{scores.undecided:,} of those rows got no decision, and count as wrong."


def _against_model(scores: Scores) -> Iterator[str]:
    """For rules that explain a network or another model."""
    if scores.fidelity is not None:
        model, rows = "their network", "the training rows"
        if scores.fidelity_rows is not None:
            model, rows = "the model", f"{scores.fidelity_rows:,} unseen rows"
        guess = "" if scores.constant is None else f" (a constant guess: {scores.constant:.1%})"
        yield f"The rules agree with {model} on {scores.fidelity:.1%} of {rows}{guess}."
    if scores.links is not None and scores.hidden is not None:
        yield f"The network has {counted(scores.links, 'link')} and {counted(scores.hidden, 'hidden unit')}."
    if scores.queries is not None:
        yield f"The model was asked about {counted(scores.queries, 'row')}, real and synthetic."
