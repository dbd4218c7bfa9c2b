"""The entries that start with a verb: decide, why, recommend, advise and retract."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable
from typing import Any

from rulewright.cli.output import out, out_json, out_table, say
from rulewright.cli.output_answers import WHY, out_proof, out_rows
from rulewright.cli.repl.session import Session
from rulewright.engine.engine import Engine
from rulewright.engine.explaining.why import prove
from rulewright.errors import DataError, RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.text.lexer import Token, significant_tokens, tokens
from rulewright.grammar.text.parser import parse_condition
from rulewright.grammar.values import counted

PLANS = 3  # shown for a record
ADVICE = 5
ADVICE_DIGITS = 4


def run_verb(session: Session, text: str) -> None:
    """Run an entry of the form VERB [SUBJECT] [for|with] [RECORD], such as `why risk with (age: 40)`."""
    text = "".join(token.text for token in tokens(text) if token.kind != "COMMENT").rstrip().removesuffix(".")
    opening = WHY.match(text) or re.match(r"\w+", text)
    assert opening
    verb = opening[0].split()[0]
    if verb == "retract":
        return _retract(session, text[opening.end() :].strip())
    subject_end = len(text)
    if found := _find_record(text, takes_condition=verb in ("why", "recommend")):
        lead, bracket = found
        record = _read_record(text, bracket.start)
        if bracket.text == "(":  # A JSON record is often pasted whole, with fields that no rule reads.
            _mention_unknown(record, session.kb.rulebook.attributes)
        session.record = session.last_record | record if lead.text == "with" else record
        subject_end = lead.start
    answer = {"decide": _decide, "why": _why, "recommend": _recommend, "advise": _advise}[verb]
    answer(session, text[opening.end() : subject_end].strip())


def _find_record(text: str, takes_condition: bool) -> tuple[Token, Token] | None:
    """The "for" or "with" before a verb's record (or else its bracket), and the bracket that opens it.

    Conditions have brackets too. So if the verb takes one, a record needs its "for" or "with", and a name inside.
    """
    found = significant_tokens(text)
    for before, bracket, after in zip(found, found[1:], [*found[2:], None]):
        if bracket.text not in ("(", "{"):
            continue
        has_lead = before.text in ("for", "with")
        holds_cells = bracket.text == "{" or (after is not None and after.kind == "LABEL")
        if not takes_condition or (has_lead and holds_cells):
            return before if has_lead else bracket, bracket
    return None


def _read_record(text: str, start: int) -> dict[str, Any]:
    """The record that is written from `start` on: as `(name: value, ...)`, or in JSON."""
    if text[start] == "{":
        try:
            return dict(json.loads(text[start:]))
        except (ValueError, RecursionError) as error:
            raise DataError(f"This record is not JSON: {error}.") from None
    # It is parsed as the named arguments of a relation "r". The spaces keep an error's caret in its place.
    as_atom = "r" + re.sub(".", " ", text[1:start]) + text[start:]
    try:
        atom = parse_condition(as_atom)
    except RuleError as error:
        raise RuleError(error.message, error.place and error.place._replace(text=text)) from None
    values = _values(atom, 'A record reads: (age: 30, housing: "own", savings: missing)')
    if not isinstance(atom, m.Atom) or len(set(atom.names)) != len(values):
        raise DataError('Name each value of a record once, as in: (age: 30, housing: "own")')
    return dict(zip(atom.names, values))


def _mention_unknown(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            say(f'No attribute is named "{name}".{did_you_mean(name, known)}')


def _values(atom: m.Condition, hint: str) -> tuple[Any, ...]:
    """The values in `name(...)`. A bare word is text, but `missing` is None. Anything else is refused with `hint`."""
    if not isinstance(atom, m.Atom):
        raise DataError(hint)
    values: list[Any] = []
    for argument in atom.args:
        if isinstance(argument, m.Const):
            values.append(argument.value)
        elif isinstance(argument, m.Name):
            values.append(None if argument.name == "missing" else argument.name)
        else:
            raise DataError(hint)
    return tuple(values)


def _decide(session: Session, subject: str) -> None:
    decisions = [name.strip(" `") for name in subject.split(",")] if subject else None
    result = session.engine.decide(session.last_record, decisions)
    if session.mode == "json":
        return out_json(result.to_dict())
    columns = {"decision": list(result), "outcome": [result[name] for name in result]}
    columns["rule"] = [result.rules[name] for name in result]
    confidences = [result.confidences[name] for name in result]
    if any(confidence is not None for confidence in confidences):
        columns["confidence"] = confidences
    out_rows(list(columns), list(zip(*columns.values())), session.mode)
    if result.problem:
        say(f"Problem: {result.problem}.")


def _why(session: Session, subject: str) -> None:
    is_about_fact = any(token.text == "(" for token in tokens(subject))
    if is_about_fact:
        return out_proof(prove(session.kb, subject, session.max_facts), session.mode)
    record = session.last_record
    for question in [subject] if subject else _final_decisions(session.engine, record):
        out_proof(session.engine.why(question, record), session.mode)


def _final_decisions(engine: Engine, record: dict[str, Any]) -> list[str]:
    """The decisions that were made and that no other reads. Their proofs hold those of the rest."""
    made = [name for name, rule in engine.decide(record).rules.items() if rule]
    read = {name for each in made for name in engine.rulebook.needs([each]) if name != each}
    return [name for name in made or engine.decisions if name not in read]


def _recommend(session: Session, goal: str) -> None:
    if not goal:
        raise DataError('Name a goal, as in: recommend risk = "good"')
    plans = session.engine.recommend(session.last_record, goal, count=PLANS)
    if session.mode == "json":
        out_json(plans.to_dict())
    elif session.mode == "table":
        out(plans)
    elif plans:
        out_rows(("plan", "cost"), [(str(plan), plan.cost) for plan in plans], session.mode)
    else:
        say(plans)  # The reason why there is none is no row of CSV.


def _advise(session: Session, subject: str) -> None:
    if subject:
        raise DataError('"advise" takes only a record, as in: advise (age: 30, housing: "own")')
    advice = session.engine.advise(session.last_record, count=ADVICE)
    names = ["rule", "advice", "confidence", "gain", "cost"]
    rows = [[each.rule, str(each), each.confidence, each.gain, each.cost] for each in advice]
    if session.mode == "json":
        out_rows([*names, "changes"], [[*row, each.changes] for row, each in zip(rows, advice)], "json")
    elif session.mode == "csv":
        out_rows(names, rows, "csv")
    elif advice:
        out_table(names, rows, ADVICE_DIGITS)
    if advice.problem:
        say(f"Problem: {advice.problem}.")
    elif not advice:
        say("No action rule applies to this record.")


def _retract(session: Session, text: str) -> None:
    if any(token.text == "if" for token in significant_tokens(text)):
        name = significant_tokens(text)[0].text.strip("`")
        session.kb.remove(name, text + ".")
        return session.changed(f"Removed a rule of {name}")
    atom = parse_condition(text, session.kb.prefixes)
    cells = _values(atom, 'Retract a fact by its values, as in: retract guarantees(guarantor: "c1")')
    assert isinstance(atom, m.Atom)
    fact = dict(zip(atom.names, cells)) if atom.names else cells
    if count := session.kb.retract(atom.relation, [fact]):
        session.changed(f"Retracted {counted(count, 'fact')}")
    else:
        say("No such fact is stored, so nothing has changed.")
