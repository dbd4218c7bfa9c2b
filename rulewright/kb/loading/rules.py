"""A file of rules into a knowledge base."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import stale_notices
from rulewright.grammar.text.parser import parse, read
from rulewright.grammar.text.printer import show
from rulewright.grammar.values import counted
from rulewright.interchange.formats import is_foreign, read_foreign
from rulewright.kb.loading.sources import Loaded, remember, set_statements, statements_of_others, storable
from rulewright.kb.merging.merge import merge
from rulewright.kb.merging.renaming import restates, without
from rulewright.kb.rule_files import rule_text
from rulewright.kb.sqlite.contents import Contents, summary
from rulewright.kb.sqlite.history import State, title
from rulewright.records.cells import listed
from rulewright.spelling import Setting


def load_rules(contents: Contents, path: Path, replace: bool) -> Loaded:
    """Add a file's rules to the stored ones, less what it brought before and no longer has, or `replace` them all."""
    db, state = contents.db, contents.history.latest()
    source = remember(db, path)
    text = str(read_foreign(path)) if is_foreign(path) else rule_text(path)
    # The file is read unchecked first, since it can be checked only beside the statements that stay.
    statements = read(text, str(path), contents.prefixes())
    new = Rulebook(tuple(each for each in statements if not isinstance(each, m.Query)))
    is_edited_export = not replace and bool(state.rulebook.decisions) and restates(state.rulebook, new)
    own_rows = set(source.statements) - statements_of_others(db, source)
    edited = _edited_relations(state.rulebook, new) if is_edited_export and not source.statements else set()
    outdated = [] if replace else _outdated(state, new, own_rows, edited)
    old = Rulebook() if replace else without(state.rulebook, outdated)

    merged = merge(old, state.inferred, parse(text, file=str(path), known=old), db.path)
    notes = list(merged.notes)
    if outdated:
        notes.append(f"Removed {counted(len(outdated), 'statement')} that the file no longer has: {show(outdated[0])}")
    if is_edited_export and (more := len(merged.whole.statements) - len(new.statements)):
        notes.append(
            f"Kept {counted(more, 'stored statement')} that the file lacks. "
            f"To keep only its own, use {Setting('replace', True)}."
        )
    rows = zip(state.rulebook.statements, state.statements)
    brought = [each.name for each, (row, _) in rows if row in own_rows and isinstance(each, m.Decision)]
    if dropped := [name for name in brought if name not in new.decisions and name in merged.whole.decisions]:
        notes.append(
            f"The file no longer has the decision {listed(dropped)}, which is still stored and made. "
            f"To keep only the file's rules, use {Setting('replace', True)}."
        )
    if not is_edited_export and not source.statements:
        notes += equal_fact_notes(old, new.statements)

    after = contents.set_rules(merged.whole, merged.inferred, f"loaded {storable(path.name)}: {summary(merged.added)}")
    if merged.added.derived:
        notes += stale_notices(after.rulebook).values()
    added = set(map(id, merged.added.statements))
    rows = zip(merged.whole.statements, after.statements)
    set_statements(db, source, [row for statement, (row, _) in rows if id(statement) in added])
    return Loaded(merged.added, notes=notes)


def _edited_relations(old: Rulebook, new: Rulebook) -> set[str | None]:
    """The relations for which the new rules have a rule that is not stored."""
    stored = set(map(show, old.of(m.Clause)))
    return {title(each) for each in new.of(m.Clause) if show(each) not in stored}


def _outdated(state: State, new: Rulebook, own_rows: set[int], edited: set[str | None]) -> list[m.Statement]:
    """The stored statements that a file brought, or that are rules of an `edited` relation, and that it now lacks.

    Only those with no name are listed. They cannot be replaced by name, so an edited one would stand beside its
    earlier self.
    """
    unmatched = Counter(show(each) for each in new.statements if _is_unnamed(each))  # Equal facts count apart.
    outdated = []
    for statement, (row, _) in zip(state.rulebook.statements, state.statements):
        is_edited = isinstance(statement, m.Clause) and title(statement) in edited
        if _is_unnamed(statement) and (row in own_rows or is_edited):
            text = show(statement)
            unmatched[text] -= 1
            if unmatched[text] < 0:
                outdated.append(statement)
    return outdated


def _is_unnamed(statement: m.Statement) -> bool:
    return getattr(statement, "name", None) is None


def equal_fact_notes(old: Rulebook, new: Iterable[m.Statement]) -> list[str]:
    """A note if a fact with a number is stated already. It is not added, though it may be a second equal payment."""
    facts = [each.atom for each in new if isinstance(each, m.Fact) and any(map(_is_number, each.atom.args))]
    stored = {show(each.atom) for each in old.of(m.Fact)} if facts else set()
    equal = [text for text in map(show, facts) if text in stored]
    if not equal:
        return []
    others = f", nor {counted(len(equal) - 1, 'other such fact')}" if len(equal) > 1 else ""
    return [f"{equal[0]} is stated already, so it was not added again{others}. To count it twice, insert it."]


def _is_number(arg: m.Expr) -> bool:
    return isinstance(arg, m.Const) and type(arg.value) in (int, float)
