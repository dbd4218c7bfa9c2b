"""Moving a learned decision's cut-off, from the chances that its rules already carry."""

from __future__ import annotations

from dataclasses import replace

from rulewright.arguments import check_number
from rulewright.errors import DataError
from rulewright.extractors.finishing.grade_names import GRADES, find_class, grade_names, is_leaf, stated
from rulewright.grammar import model as m
from rulewright.grammar.checking.statements import check
from rulewright.grammar.notes import Note
from rulewright.grammar.origin import Origin, Scores
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import literal
from rulewright.grammar.walk import Leaf, leaves, outcomes, rewrite


def move_cutoff(rulebook: Rulebook, outcome: m.Value, chance: float, decision: str | None = None) -> Rulebook:
    """A copy that gives `outcome` in just the rules where its chance is at least `chance`.

    The other rules give their likeliest other class. No test changes, nor any class's chance in a two-class decision.
    """
    if not isinstance(rulebook, Rulebook):
        raise DataError(f"move_cutoff needs a Rulebook, not a {type(rulebook).__name__}.")
    check_number("The cut-off", chance, 0, 1)
    old = rulebook.decision(decision)
    classes, ends = outcomes(old), leaves(old)
    wanted = find_class(outcome, classes)
    if old.policy != "first" or len(classes) < 2 or any(end.confidence is None for end in ends):
        raise DataError(
            f'A cut-off needs two classes, the policy "first" and a confidence on each rule of "{old.name}".'
        )

    def moved(end: Leaf) -> m.Rule:
        chances = [round(each, 12) for each in end.probabilities(classes) or ()]
        given = own = classes.index(end.outcome)
        if chances[wanted] >= chance:
            given = wanted
        elif own == wanted:
            given = max((at for at in range(len(classes)) if at != wanted), key=chances.__getitem__)
        if given == own:
            return end.rule
        # A support or a reason that was stated for the old outcome would be false of the new one.
        return replace(end.rule, then=classes[given], confidence=stated(chances[given]), support=None, reason=None)

    waiting = map(moved, ends)
    rules = rewrite(old.rules, lambda node: next(waiting) if is_leaf(node) else node)
    if all(end.name.startswith(tuple(f"{grade}_" for grade in GRADES)) for end in ends):
        rules = grade_names(rules, old.name, classes)
    statements = tuple(replace(old, rules=rules) if each is old else each for each in rulebook.statements)
    check(Rulebook(statements))

    note = f"The cut-off was moved: {literal(classes[wanted])} is given where its chance is at least {chance:g}."

    def revised(origin: Origin) -> Origin:
        # What was measured or said of the old cut-off no longer holds. A warning about the table still does.
        kept = [each for each in origin.notes if each.kind != "cutoff"]
        settings = replace(origin.settings, cutoff=(classes[wanted], chance))
        return replace(origin, settings=settings, scores=Scores(), notes=(*kept, Note(note, "cutoff")))

    return Rulebook(statements, tuple(revised(o) if o.decision == old.name else o for o in rulebook.origins))
