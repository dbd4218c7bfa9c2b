"""Plans, check and diff against trying every record, with the oracle as judge."""

import itertools
import math
import os
import random
from dataclasses import replace

import pytest

import rulewright as rw
from rulewright.engine.changes.costs import change_cost
from rulewright.engine.recommending import planner
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import has_order
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import leaves, names, outcomes
from tests import oracle
from tests.engine.small import FINITE, every_record, small_rulebook, values, with_attributes
from tests.strategies import random_condition

SEEDS = range(*map(int, os.environ.get("SOLVER_SEEDS", "24").split(":")))


@pytest.fixture(params=["quick", "z3"])
def route(request, monkeypatch):
    """Plans are found as they would be, and again by z3 alone."""
    if request.param == "z3":
        monkeypatch.setattr(planner, "by_trying", lambda *_: None)
        monkeypatch.setattr(planner.ScoreGoal, "of", lambda *_: None)


def make_flexible(rng, attribute):
    if rng.random() < 0.15 or attribute.open or (attribute.type == "text" and not attribute.values):
        return attribute
    own = [value for value in values(attribute) if value is not None]
    fields = {"flexible": True, "cost": rng.choice([None, 0, 0.3, 1, 2, 7])}
    if attribute.values:
        fields["costs"] = ((*rng.sample(own, 2), rng.choice([0.1, 20])),)
    elif attribute.type != "boolean":
        fields["step"] = rng.choice([0.5, 0.7, 1] if attribute.type == "number" else [None, 1, 2])
    if has_order(attribute):
        fields["direction"] = rng.choice([None, None, None, "rises", "falls"])
        fields[rng.choice(["floor", "ceiling"])] = rng.choice([None, None, rng.choice(own)])
    return replace(attribute, **fields)


def every_change(rulebook, record):
    """Every record that a plan may lead to, with its cost."""
    options = []
    for name, attribute in rulebook.attributes.items():
        stride = int(attribute.step or 1) if attribute.type in ("integer", "date") else 1
        prices = {
            new: change_cost(attribute, record[name], new) for new in [record[name], *values(attribute)[::stride]]
        }
        options.append([pair for pair in prices.items() if pair[1] < math.inf])
    for picks in itertools.product(*options):
        yield dict(zip(rulebook.attributes, (new for new, _ in picks))), sum(cost for _, cost in picks)


def compare_plans(rulebook, record, goal, constraint=None, max_changes=None):
    plans = rw.Engine(rulebook).recommend(record, goal, count=3, max_changes=max_changes)
    if oracle.holds(rulebook, goal, record):
        assert [(plan.changes, plan.cost) for plan in plans] == [({}, 0)]
        return
    wanted = build.all_of([goal, constraint])
    ways = [
        ({name: new for name, new in changed.items() if new != record[name]}, cost)
        for changed, cost in every_change(rulebook, record)
        if oracle.holds(rulebook, wanted, changed)
    ]
    ways = [(changes, cost) for changes, cost in ways if len(changes) <= (max_changes or len(record))]
    assert plans.status == ("optimal" if ways else "impossible")
    assert bool(plans.blockers) != bool(ways)
    for plan in plans:
        assert (plan.changes, pytest.approx(plan.cost)) in ways
        assert plan.cost == pytest.approx(min(cost for _, cost in ways))
        ways = [(changes, cost) for changes, cost in ways if not changes.keys() >= plan.changes.keys()]
    assert len(plans) == 3 or not ways


@pytest.mark.parametrize("seed", SEEDS)
def test_plans_are_the_cheapest(seed, route):
    rng = random.Random(seed)
    rulebook = small_rulebook(rng, kinds=(*FINITE, "number", "number", "integer"))
    rulebook = with_attributes(rulebook, lambda attribute: make_flexible(rng, attribute))
    constraint = random_condition(rng, rulebook) if rng.random() < 0.3 else None
    if constraint:
        rulebook = Rulebook((*rulebook.statements, m.Claim("constraint", None, constraint)))
    for _ in range(4):
        record = {name: rng.choice(values(replace(a, step=None))) for name, a in rulebook.attributes.items()}
        decision = rng.choice(list(rulebook.decisions.values()))
        compare_plans(rulebook, record, build.compare(decision.name, "=", rng.choice(outcomes(decision))), constraint)


def scorecard(rng, number="number"):
    """Lines with up to three tests, numeric terms and decimal points, so that doubles would miss ties."""
    lines = [f"attribute n{i}: {number} from 0 to 4." for i in range(2)] + ["attribute k: integer from 0 to 5."]
    lines += [f'attribute c{i}: {{"a", "b", "c"}}.' for i in range(2)]
    tests = [f"{name} {op} {at}" for name in ("n0", "n1", "k") for op in ("<", ">=") for at in (1, 2, 3)]
    tests += [f'c{i} = "{value}"' for i in range(2) for value in "abc"] * 2
    unit = rng.choice([1, 0.1, 0.25])
    points = lambda: round(rng.randint(-5, 5) * unit, 2)  # noqa: E731
    lines += ["score s {", *(f"{points()} * {name}." for name in rng.sample(["n0", "n1", "k"], rng.randint(0, 3)))]
    lines += [f"{points()} if {' and '.join(rng.sample(tests, rng.randint(1, 3)))}." for _ in range(rng.randint(4, 12))]
    if rng.random() < 0.5:
        lines.append(f"first {{ if k < 2 then {points()}. if k < 4 then {points()}. otherwise {points()}. }}")
    low, high = sorted([points(), round(3 * points(), 2)])  # Within a part in 10^12, either answer is allowed.
    bands = f'if s {rng.choice([">", ">="])} {high} then "high". if s < {low} then "low". otherwise "middle".'
    return rw.parse("\n".join([*lines, "}", f"decision d {{ {bands} }}"]))


@pytest.mark.parametrize("seed", SEEDS)
def test_plans_for_scorecards_are_the_cheapest(seed, route):
    rng = random.Random(seed)
    rulebook = with_attributes(scorecard(rng), lambda attribute: make_flexible(rng, attribute))
    record = {name: rng.choice(values(replace(a, step=None))) for name, a in rulebook.attributes.items()}
    goal = build.compare("d", "=", rng.choice(["high", "low", "middle"]))
    compare_plans(rulebook, record, goal, max_changes=rng.choice([None, None, 1, 2]))


def is_monotone(rulebook, claim, records):
    name = claim.attribute.name
    attribute = rulebook.attributes[name]
    scale = [value for value in values(attribute) if value is not None]
    scale = (scale if attribute.ordered else sorted(scale))[:: 1 if claim.direction == "more" else -1]
    for record in (record for record in records if record[name] == scale[0]):
        met = [oracle.holds(rulebook, claim.goal, record | {name: value}) for value in scale]
        if met != sorted(met):
            return False
    return True


def on_ladder(rulebook, decision, earlier, later):
    """Whether two leaves part at bands of a score, or at thresholds on something else with another between them."""

    def rung(rule):
        test = rule.when
        is_rung = isinstance(test, m.Compare) and test.op[0] in "<>" and isinstance(test.right, m.Const)
        return (test.left, test.op[0]) if is_rung else None

    block = decision.rules
    for one, two in zip(earlier.path, later.path):
        if one is not two:
            break
        block = one.then.rules
    if decision.policy != "first" or not rung(one) or rung(one) != rung(two):
        return False
    rungs = [id(rule) for rule in block if rung(rule) == rung(one)]
    return getattr(one.when.left, "name", None) in rulebook.scores or rungs.index(id(two)) > rungs.index(id(one)) + 1


def compare_check(rng, rulebook):
    decision = rng.choice(list(rulebook.decisions.values()))
    goal = build.compare(decision.name, rng.choice(["=", "!="]), rng.choice(outcomes(decision)))
    claims = [m.Claim("assert", random_condition(rng, rulebook), goal, "claim")]
    for name in (name for name, attribute in rulebook.attributes.items() if has_order(attribute)):
        claims.append(m.Monotone(rng.choice(["more", "less"]), m.Name(name), goal, f"trend_{name}"))
    findings, records = rw.check(Rulebook((*rulebook.statements, *claims))), every_record(rulebook)
    assert not findings.of("unsettled")

    dead, gaps, overlaps = set(), set(), set()
    worlds = [oracle.World(rulebook, record, None) for record in records]
    for name, decision in rulebook.decisions.items():
        ends, live = {id(leaf.rule): leaf for leaf in leaves(decision)}, set()
        for world in worlds:
            holding = [ends[id(path[-1])] for path in world.candidates(decision.rules)]
            gaps |= set() if holding else {name}
            live |= {
                leaf.name for leaf in (holding if decision.policy == "vote" or not holding else [world.leaf(name)])
            }
            pairs = (pair for pair in itertools.combinations(holding, 2) if not on_ladder(rulebook, decision, *pair))
            overlaps |= {(b.name, a.name) for a, b in pairs if a.outcome != b.outcome}
        dead |= {leaf.name for leaf in ends.values()} - live
    failed = {"claim"} if any(world.holds(claims[0].when) and not world.holds(goal) for world in worlds) else set()
    failed |= {claim.name for claim in claims[1:] if not is_monotone(rulebook, claim, records)}

    for name in rulebook.scores.keys() & rulebook.needs([*rulebook.decisions, *names(*claims)]):
        lines = rulebook.scores[name].lines
        idle = (line.when for line in lines if line.when and not any(w.holds(line.when) for w in worlds))
        dead |= {f"[{show(when)}] in {name}" for when in idle}
    assert {finding.rules[0] for finding in findings.of("dead")} == dead
    assert {finding.decision for finding in findings.of("gap")} == gaps
    assert {finding.rules for finding in findings.of("overlap")} == overlaps
    assert {finding.rules[0] for finding in findings.of("failed")} == failed
    assert len(findings.of("proved")) == len(claims) - len(failed)
    for finding in findings.of("gap"):
        assert oracle.decide(rulebook, finding.witness)[finding.decision] == (None, None, None)
    for finding in (finding for finding in findings.of("failed") if finding.changed):
        assert oracle.holds(rulebook, goal, finding.witness) and not oracle.holds(rulebook, goal, finding.changed)


@pytest.mark.parametrize("seed", SEEDS)
def test_check_finds_just_what_is_there(seed):
    rng = random.Random(seed)
    compare_check(rng, scorecard(rng, "integer") if seed % 8 == 0 else small_rulebook(rng))


def edited(rng, rulebook):
    """The rulebook with one small edit, which often changes no outcome."""
    victim = rng.choice([s for s in rulebook.statements if isinstance(s, m.Attribute | m.Score | m.Decision | m.Fact)])
    match victim:
        case m.Attribute(type="integer", values=()):
            new = replace(victim, high=5)
        case m.Attribute(ordered=True):
            new = replace(victim, values=victim.values[::-1])
        case m.Attribute():
            new = replace(victim, optional=not victim.optional)
        case m.Score(_, lines):
            new = replace(victim, lines=tuple(rng.sample(lines, len(lines) - (rng.random() < 0.3))))
        case m.Decision(_, rules):
            i, moved = rng.randrange(len(rules)), list(rules)
            if rules[i].when and i and rng.random() < 0.6:
                moved[i - 1 : i + 1] = rules[i], rules[i - 1]
            elif rules[i].when:
                moved[i] = replace(rules[i], when=m.Not(rules[i].when))
            new = replace(victim, rules=tuple(moved))
        case _:
            new = None
    return Rulebook(tuple(filter(None, (new if s is victim else s for s in rulebook.statements))))


def outcome(verdict):
    return None if verdict == oracle.PROBLEM else verdict[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_diff_finds_a_witness_just_when_there_is_one(seed):
    rng = random.Random(seed)
    old = scorecard(rng, "integer") if seed % 8 == 0 else small_rulebook(rng)
    new = edited(rng, old)
    found = rw.diff(old, new)
    pairs = [(oracle.decide(old, record), oracle.decide(new, record)) for record in every_record(old, new)]
    differing = {name for one, two in pairs for name in one if outcome(one[name]) != outcome(two[name])}
    assert (set(found.witnesses), set(found.unchanged)) == (differing, old.decisions.keys() - differing)
    for name, witness in found.witnesses.items():
        given = [outcome(oracle.decide(rulebook, witness.record)[name]) for rulebook in (old, new)]
        assert given == [witness.old.value, witness.new.value] and given[0] != given[1]


def hyperplanes(rng):
    ranges = ["from -1 to 3", "from -1 to 3", "from -1", ""]
    lines = [f"attribute n{i}: number {rng.choice(ranges)} flexible cost {rng.randint(1, 4)}." for i in range(3)]

    def test():
        terms = [f"{rng.choice([-2, -1, 0.1, 0.5, 1, 3])} * n{i}" for i in rng.sample(range(3), rng.randint(1, 3))]
        subject = " + ".join(terms) if rng.random() < 0.7 else f"n{rng.randrange(3)}"
        return f"{subject} {rng.choice(['<', '<=', '>', '>='])} {rng.randint(-1, 3)}"

    rules = [f"if {' and '.join(test() for _ in range(rng.randint(1, 3)))} then {i % 2}." for i in range(7)]
    return rw.parse("\n".join([*lines, "decision d {", *rules, "}"]))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_point_of_a_grid_contradicts_a_proof_about_numbers_with_no_step(seed, route):
    rng = random.Random(seed)
    rulebook = hyperplanes(rng) if seed % 2 else scorecard(rng)
    rulebook = with_attributes(rulebook, lambda a: replace(a, flexible=True))
    grid = every_record(with_attributes(rulebook, lambda a: a if a.high or a.values else replace(a, low=-1, high=3)))
    decided = [(record, *oracle.decide(rulebook, record)["d"][:2]) for record in rng.sample(grid, 400)]
    findings = rw.check(rulebook, overlaps=False)
    assert not findings.of("unsettled")
    assert not {finding.rules[0] for finding in findings.of("dead")} & {rule for _, _, rule in decided}
    assert findings.of("gap") or all(rule for _, _, rule in decided)
    start = decided[0][0]
    for goal in {outcome for _, outcome, _ in decided} - {None}:
        plans = rw.Engine(rulebook).recommend(start, {"d": goal})
        ways = [record for record, outcome, _ in decided if outcome == goal]
        least = min(sum(change_cost(a, start[n], way[n]) for n, a in rulebook.attributes.items()) for way in ways)
        assert plans.status == "optimal" and plans[0].cost <= least * (1 + 2e-6) + 2e-6
        assert oracle.decide(rulebook, start | plans[0].changes)["d"][0] == goal
