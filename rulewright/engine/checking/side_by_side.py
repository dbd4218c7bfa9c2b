"""Two lowerings side by side: of two rulebooks, or of one for two records that differ in one attribute.

Most of the two is the same, which a search could only find out by trying every record. These shortcuts say so at once.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher

from rulewright.bits import lowest_first
from rulewright.engine.snapshot import Snapshot
from rulewright.engine.solver.encode import Lowered, Scope
from rulewright.engine.solver.model import Job, Model, fingerprint, passes
from rulewright.engine.solver.variables import NO, YES, Box, Input, Op, Pick, Sum, Term, When, both, literal
from rulewright.engine.solver.witness import Finder, Record
from rulewright.grammar import model as m
from rulewright.grammar.walk import names


def changed_rows(one: Lowered, two: Lowered) -> list[Box]:
    """Cases that cover every record for which two decisions differ: a row that they do not share decides it."""
    keys = []
    for each in (one, two):
        outcomes = [each.partition.sample(cell.bit_length() - 1) for cell in each.value.cells]
        boxes = each.value.rows.boxes
        keys.append([(fingerprint(boxes[i]), outcomes[i]) for i in lowest_first(each.value.rows.possible)])
    cases: list[Box] = []
    blocks = SequenceMatcher(None, keys[0], keys[1], autojunk=False).get_matching_blocks()
    for side, each in enumerate((one, two)):
        rows = list(lowest_first(each.value.rows.possible))
        shared = {block[side] + i for block in blocks for i in range(block.size)}
        cases += [{each.row: 1 << row} for i, row in enumerate(rows) if i not in shared]
    return cases


def worsenings(
    snapshot: Snapshot, attributes: Mapping[str, m.Attribute], claim: m.Monotone, deadline: float
) -> Iterator[tuple[Record, Record]]:
    """Records that meet a claim's goal, each with a change to its attribute after which it does not."""
    name, job = claim.attribute.name, Job.of(snapshot, [claim.goal])
    model = Model(attributes, job)
    low = model.inputs[name]
    high = Input(low.attribute, low.partition)
    rises = _rises(model, low, high)
    lower, higher = Scope(model, job), Scope(model, job, {name: high})
    before, after = (lower, higher) if claim.direction == "more" else (higher, lower)
    goal = both(rises, before.tests[0], model.negate(after.tests[0]), _sums_follow(lower, higher, (low, high)))
    read = names(claim.goal)
    single = len(read) == 1 and read[0] in before.decisions and len(before.decisions[read[0]].value.rows.columns) > 1
    cases = changed_rows(before.decisions[read[0]], after.decisions[read[0]]) if single else [{}]
    finder = Finder({**model.inputs, "": high})
    for record in finder.each((both(goal, case) for case in cases), deadline):
        value = record.pop("")
        yield (record, record | {name: value}) if before is lower else (record | {name: value}, record)


def _rises(model: Model, low: Input, high: Input) -> Box | None:
    """Where the second of two copies of an attribute is above the first."""
    partition = low.partition
    if partition.ranged:
        rise = model.sum(Op((high, low), "-"), [0])
        present = (literal(each, partition.present) for each in (low, high))
        return both(*present, passes(rise, rise.partition, ">", 0))
    return model.either(
        both(passes(low, partition, "=", value), passes(high, partition, ">", value)) for value in partition.cuts
    )


def _sums_follow(before: Scope, after: Scope, risen: tuple[Input, Input]) -> Box | None:
    """What holds when an attribute has risen between two scopes: a sum only moves if some term moves that way."""
    model, facts = before.model, []
    for key, one in before.sums.items():
        if (two := after.sums[key]) is not one:
            facts += [
                _only_falls_if(model, *pair, _falls(model, pair[0].term, pair[1].term, risen))
                for pair in ((one, two), (two, one))
            ]
    return both(*facts)


def _only_falls_if(model: Model, one: Sum, two: Sum, cause: Box | None) -> Box | None:
    drops: list[Box] = [{one: one.full & -(1 << cell), two: (1 << cell) - 1} for cell in lowest_first(one.full - 1)]
    return literal(model.table([cause, *drops], [YES, *[NO] * len(drops), YES]), YES)


def _falls(model: Model, one: Term, two: Term, risen: tuple[Input, Input]) -> Box | None:
    """A box that holds at least wherever the second term is below the first."""
    if one == two or (one, two) == risen:
        return None
    match one, two:
        case Op(firsts, ops), Op(seconds, same) if ops == same:
            pairs = list(zip("+" + ops, firsts, seconds))
            moving = [pair for pair in pairs if pair[1] != pair[2]]
            if ops[0] in "+-":
                return model.either(_falls(model, *((b, a) if op == "-" else (a, b)), risen) for op, a, b in moving)
            (op, a, b), *more = moving
            signs = [_sign(first) for _, first, second in pairs if first == second]
            if not more and all(signs) and (op != "/" or _sign(a) > 0):
                turned = (math.prod(signs) < 0) != (op == "/")
                # A quotient counts as 0 where its divisor is.
                zeros = [passes(x, x.partition, "=", 0) for x in (a, b) if op == "/" and isinstance(x, Input)]
                return model.either([_falls(model, *((b, a) if turned else (a, b)), risen), *zeros])
        case When(first, a), When(second, b):
            was, now = dict(first), dict(second)
            lost = _leaves(model, was, now) if not isinstance(a, float) or a > 0 else None
            gained = _leaves(model, now, was) if not isinstance(b, float) or b < 0 else None
            return model.either([both(was, now, _falls(model, a, b, risen)), lost, gained])
        case Pick(first_variable, numbers), Pick(second_variable, same_numbers) if numbers == same_numbers:
            lower = [sum(1 << i for i, other in enumerate(numbers) if other < number) for number in numbers]
            return model.either(
                both(literal(first_variable, 1 << i), literal(second_variable, mask)) for i, mask in enumerate(lower)
            )
    return {}


def _sign(term: Term) -> int:
    """1 if a term is plainly never below zero, -1 if it is plainly below, and else 0."""
    if isinstance(term, float):
        return -1 if term < 0 else 1
    return int(isinstance(term, Input) and isinstance(term.attribute.low, int | float) and term.attribute.low >= 0)


def _leaves(model: Model, inside: Box, outside: Box) -> Box | None:
    """Where one box holds and another does not."""
    return model.either(both(inside, literal(v, ~mask)) for v, mask in outside.items())
