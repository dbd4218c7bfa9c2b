"""One rule of a relation or a decision, taken out or replaced."""

from __future__ import annotations

from dataclasses import replace

from rulewright.errors import DataError, RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.parser import read
from rulewright.grammar.text.printer import identifier, show
from rulewright.grammar.walk import leaves


def clauses(rulebook: Rulebook, relation: str) -> list[m.Clause]:
    """A relation's rules, in the order by which they are numbered."""
    return [each for each in rulebook.of(m.Clause) if each.head.relation == relation]


def edited(rulebook: Rulebook, name: str, rule: int | str, text: str | None) -> Rulebook:
    """The rulebook with the rule in this text, or with none, in place of one of a decision or a relation."""
    if name not in rulebook.decisions:
        return _with_clause(rulebook, name, rule, text)
    old = rulebook.decisions[name]
    statements = tuple(_with_rule(old, rule, text) if each is old else each for each in rulebook.statements)
    # What was measured of a learned decision is not true of an edited one.
    return Rulebook(statements, tuple(each for each in rulebook.origins if each.decision != name))


def _with_clause(rulebook: Rulebook, relation: str, rule: int | str, text: str | None) -> Rulebook:
    own = clauses(rulebook, relation)
    if not own:
        known = [*rulebook.decisions, *(each.head.relation for each in rulebook.of(m.Clause))]
        raise DataError(f'No decision or relation named "{relation}" has rules.{did_you_mean(relation, known)}')
    if isinstance(rule, str):
        wanted = _plain(_clause(rulebook, rule))
        old = next((each for each in own if _plain(each) == wanted), None)
        if old is None:
            raise DataError(f'"{relation}" has no such rule. It must be written with the same variables.')
    else:
        old = own[_position(relation, rule, len(own))]
    new = () if text is None else (_clause(rulebook, text),)
    statements = (kept for each in rulebook.statements for kept in (new if each is old else (each,)))
    return replace(rulebook, statements=tuple(statements))


def _with_rule(decision: m.Decision, rule: int | str, text: str | None) -> m.Decision:
    ends = leaves(decision)
    if isinstance(rule, str):
        named = {each.name: each for leaf in ends for each in leaf.path if each.name}
        named = {leaf.name: leaf.rule for leaf in ends} | named
        if rule not in named:
            raise DataError(f'"{decision.name}" has no rule "{rule}".{did_you_mean(rule, named)}')
        old = named[rule]
    else:
        old = ends[_position(decision.name, rule, len(ends))].rule
    given = [] if text is None else [_rule(decision, text)]
    new = [replace(each, name=each.name or old.name) for each in given]

    def within(rules: m.Rules) -> m.Rules:
        found: list[m.Rule] = []
        for each in rules:
            if each is old:
                found += new
            elif not isinstance(each.then, m.Block):
                found.append(each)
            elif inner := within(each.then.rules):
                found.append(replace(each, then=replace(each.then, rules=inner)))
        return tuple(found)

    if not (rules := within(decision.rules)):
        raise DataError(f'That is the only rule of "{decision.name}". Remove the decision itself.')
    return replace(decision, rules=rules)


def _position(name: str, number: int, count: int) -> int:
    if type(number) is not int or not 1 <= number <= count:
        raise DataError(f'The rules of "{name}" are numbered from 1 to {count}, so there is no rule {number!r}.')
    return number - 1


def _plain(clause: m.Clause) -> str:
    return show(replace(clause, comments=None))


def _clause(rulebook: Rulebook, text: str) -> m.Clause:
    match read(text, prefixes={each.name: each.iri for each in rulebook.of(m.Prefix)}):
        case [m.Clause() as clause]:
            return clause
    raise RuleError("Give one rule of a relation, such as: watched(?c) if defaulted(?c).")


def _rule(decision: m.Decision, text: str) -> m.Rule:
    match read(f"decision {identifier(decision.name)} {{ {text}\n}}"):
        case [m.Decision(rules=(rule,))]:
            return rule
    raise RuleError('Give one rule of a decision, such as: if age < 18 then "decline".')
