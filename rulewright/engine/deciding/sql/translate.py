"""A lowered plan as named steps of SQL: the inputs, and then each score and decision."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import inf
from typing import Any, NamedTuple, assert_never

from rulewright.engine.deciding.record.decided import PROBLEM_SEPARATOR
from rulewright.engine.deciding.sql.dialects import Dialect
from rulewright.engine.deciding.sql.expressions import Expressions, is_candidate
from rulewright.engine.deciding.sql.functions import lists
from rulewright.engine.deciding.sql.inputs import gap_words
from rulewright.engine.deciding.sql.steps import Steps
from rulewright.engine.deciding.sql.structured import Source, reader
from rulewright.engine.deciding.sql.syntax import Branch, case, fails, indent, join, when
from rulewright.engine.lowering.plan import Choice, Fault, Formula, LoweredRules, Matches, Step, Sum
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import identifier, literal
from rulewright.grammar.walk import conjuncts

LONGEST_SUM = 150  # Engines count each + as a level of depth, so a longer sum is carried over to another step.


class Given(NamedTuple):
    """The SQL for what a rule gives, and a comment on it."""

    sql: str
    comment: str = ""


Give = Callable[[Any], Given]  # from what a rule ends in: a leaf's position, or a line's points


class Translation:
    """Making one reads the inputs. `add` then names the plan's steps, in their order.

    Args:
        plan: The rules.
        dialect: The engine that the SQL is for.
        steps: Where named values go.
        sources: Where each attribute is in the table.
        in_place: Name no inputs, but cast each column where it is read. That is right only where `are_tidy` holds.
    """

    def __init__(
        self, plan: LoweredRules, dialect: Dialect, steps: Steps, sources: Mapping[str, Source], in_place: bool = False
    ) -> None:
        self.plan, self.dialect, self.steps = plan, dialect, steps
        self.sql = Expressions(plan, dialect, steps)
        self.leaves: dict[str, str] = {}  # The SQL for the number of each decision's deciding rule, from 1.
        self._zero = dialect.typed(0)
        self._read_later = {name for step in plan.steps.values() for name in step.reads}
        self._voiding: dict[str, list[str]] = {}  # The tests of the faults that take away each step's value.
        dialect.check_distinct([source.flat for source in sources.values() if source.flat])

        steps.begin(
            "inputs", "Each attribute as its own type, whatever its column's. Missing and unreadable cells are NULL."
        )
        has_gap_words = any(attribute.type != "text" for attribute in plan.inputs.values())
        words = steps.name("gap words", gap_words(dialect)) if has_gap_words and not in_place else gap_words(dialect)
        self.inputs = {name: reader(self.sql, each, sources[name], words) for name, each in plan.inputs.items()}
        for name, each in self.inputs.items():
            each.cell = each.value = each.cast() if in_place else steps.name(name, each.cell)
        steps.begin("inputs known", "Codes for a missing value become NULL.")
        for name, each in self.inputs.items():
            if each.gap_codes:
                known = each.without_gap_codes()
                each.value = known if in_place else steps.name(f"{name} known", known)
            self.sql.names[name] = each.value

    def are_valid(self, needs: Sequence[str]) -> str:
        return join("AND", [self.inputs[name].is_valid() for name in needs], bare=True)

    def are_tidy(self) -> str:
        """Whether a plain cast reads every cell rightly, and finds it valid."""
        alike = [f"({each.read()}) IS NOT DISTINCT FROM ({each.cast()})" for each in self.inputs.values()]
        return join("AND", [*alike, self.are_valid(list(self.inputs))], bare=True)

    def problem(self) -> str:
        """All that is wrong with a record, or NULL."""
        problems = [each.problem() for each in self.inputs.values()]
        if len(problems) < 2:
            return problems[0] if problems else self.dialect.as_text("NULL")
        return when(fails(self.are_valid(list(self.inputs))), self.dialect.joined(PROBLEM_SEPARATOR, problems))

    def add(self, step: Step, only_if: str = "TRUE") -> None:
        """Name a step's value, and a decision's rule. They are NULL unless `only_if` holds."""
        name = step.name
        match step:
            case Sum():
                about = f"The score {identifier(name)}: the sum of its lines."
                if step.is_tolerance:
                    about = "How far rounding may have moved a score. Values that are this close count as equal."
                self.steps.begin(f"score {name}", about)
                self.sql.names[name] = self.steps.name(name, when(only_if, self._score(step)))
            case Choice():
                self._add_choice(step, only_if)
            case Matches():
                self.steps.begin(f"matches {name}", "For each rule in turn, 1 if it holds and 0 if it does not.")
                flags = [when(test, "'1'", "'0'") for _, test in self._candidates(name, step.rules, [])]
                self.sql.names[name] = self.steps.name(name, when(only_if, join("||", flags)))
            case Formula():
                about = "How far rounding may have moved that." if name in self.plan.hidden else identifier(name)
                self.steps.begin(f"value {name}", about)
                self.sql.names[name] = self.steps.name(name, when(only_if, self._formula(step.value)))
            case _:
                assert_never(step)

    def _add_choice(self, step: Choice, only_if: str) -> None:
        name = step.name
        is_computed = name in self.plan.hidden  # Its value is then its rule's position, by which a formula is picked.
        about = f"The decision {identifier(name)}: the number of the rule that decides, by `{step.policy}`."
        self.steps.begin(f"decision {name}", about)

        def rule_number(index: int) -> Given:
            leaf = step.leaves[index]
            return Given(str(index + 1), leaf.name if is_computed else f"{leaf.name}: {literal(leaf.outcome)}")

        if step.among:  # An earlier step has found which rules match.
            first_match = self.sql.find(self.sql.names[step.among], "'1'")
            number = f"NULLIF({first_match}, 0)"
        else:
            number = when(only_if, self.choose(step, rule_number))
        self.leaves[name] = self.steps.name(f"{name} number", number)
        if is_computed:
            self.sql.names[name] = f"({self.leaves[name]} - 1)"
        elif name in self._read_later:
            outcomes = [self.dialect.typed(leaf.outcome) for leaf in step.leaves]
            self.sql.names[name] = self.steps.name(name, self.dialect.pick(self.leaves[name], outcomes))

    def _formula(self, value: m.Expr) -> str:
        if isinstance(value, m.Name) and isinstance(matches := self.plan.steps.get(value.name), Matches):
            value = m.Call("pick_each", (value, *map(m.Const, range(len(matches.leaves)))))
        return self.sql.value(value)

    def add_faults(self) -> list[str]:
        """Name the words for each fault, which are NULL where it does not hold. What it voids is NULL from now on."""
        self.steps.begin("faults", "The problems that only deciding shows.")
        problems = []
        for fault in self.plan.faults:
            text = self.unless_voided(fault.subject, self._fault(fault))
            problems.append(self.steps.name(f"{fault.decision} {fault.kind}", text))
            for name in fault.voids:
                self._voiding.setdefault(name, []).append(problems[-1])
        for held in (self.sql.names, self.leaves):
            for name in [name for name in held if name in self._voiding]:
                held[name] = self.sql.short(self.unless_voided(name, held[name]))
        return problems

    def unless_voided(self, step: str, text: str) -> str:
        return when(join("AND", [f"{problem} IS NULL" for problem in self._voiding.get(step, ())], bare=True), text)

    def _fault(self, fault: Fault) -> str:
        subject, step, text = self.sql.names[fault.subject], self.plan.steps[fault.subject], self.dialect.literal
        if not isinstance(step, Matches):
            is_list = m.is_list(self.plan.kinds[step.name])
            infinite = lists.has_infinity(self.sql, subject) if is_list else f"ABS({subject}) = {self.sql.number(inf)}"
            return when(infinite, text(fault.message()))
        # Several rules of a `unique` decision match. The message lists them all, with "and" before the last.
        rules = [Branch(is_candidate(subject, at), text(f"`{leaf.name}`")) for at, leaf in enumerate(step.leaves)]
        others = []
        for position, rule in enumerate(rules, 1):
            a_later_rule_matches = f"SUBSTR({subject}, {position + 1}) LIKE '%1%'"
            others.append(when(f"{rule.when} AND {a_later_rule_matches}", rule.then))
        # The fault's own words, around stand-ins for all the rules but the last, and for the last.
        opening, between, closing = map(text, fault.message(["\0", "\0"]).split("`\0`"))
        words = [opening, self.dialect.joined(", ", others), between, case(reversed(rules)), closing]
        return when(f"{subject} LIKE '%1%1%'", join("||", words, bare=True))

    def chances(self, step: Choice, only_if: str = "TRUE") -> dict[m.Value, str]:
        """Name the chance that a decision states for each class. They are NULL unless `only_if` holds."""
        assert step.chances is not None
        self.steps.begin(f"chances {step.name}", f"The chance of each class of {identifier(step.name)}.")
        for name, value in step.chances.workings.items():
            self.sql.names[name] = self.steps.name(name, self.sql.value(value))
        return {
            outcome: self.steps.name(f"chance {outcome}", when(only_if, self.sql.value(value)))
            for outcome, value in step.chances.by_class.items()
        }

    # Scores

    def _score(self, step: Sum) -> str:
        total = self._sum(step.name, [self._line(line) for line in step.lines])
        if step.scale != 1:  # A sum of decimals is made the decimal that it should be.
            scale = self.dialect.plain(step.scale)
            total = f"ROUND({total} * {scale}) / {scale}"
        constant = all(isinstance(line.points, m.Const | m.Block) for line in step.lines)
        return total if constant else self.dialect.not_nan(total)

    def _sum(self, title: str, terms: Sequence[str]) -> str:
        """The terms, added in order."""
        if len(terms) > self.dialect.most_terms:
            terms = [self.steps.name(f"{title} term", term) for term in terms]
        while len(terms) > LONGEST_SUM:
            terms = [self.steps.name(f"{title} so far", "\n+ ".join(terms[:LONGEST_SUM])), *terms[LONGEST_SUM:]]
        if len(terms) < 2:
            return terms[0] if terms else self._zero
        return "(\n" + indent("\n+ ".join(terms)) + "\n)"

    def _line(self, line: m.Line) -> str:
        if isinstance(line.points, m.Const):
            points = (self.dialect.plain if line.when else self.dialect.typed)(line.points.value)
        elif isinstance(line.points, m.Block):
            rules = (*line.points.rules, m.Rule(None, 0))
            points = self._first(rules, lambda value: Given(self.dialect.typed(value)))
        else:
            points = f"COALESCE({self.sql.value(line.points)}, {self._zero})"
        return when(self.sql.test(line.when), points, self._zero) if line.when else points

    # Decisions

    def choose(self, step: Choice, give: Give) -> str:
        """What `give` makes of the position of the leaf that decides, or NULL."""
        if step.policy == "first":
            return self._first(step.rules, give)
        rules, default = step.rules, None
        if rules[-1].when is None and not isinstance(rules[-1].then, m.Block):
            # A last `otherwise` is a candidate only where nothing else is, so it needs no test.
            rules, default = rules[:-1], give(len(step.leaves) - 1).sql
        tests = dict(self._candidates(step.name, rules, []))
        if step.policy == "best":
            return case(_most_confident_first(step, tests, give), default)
        return case(self._winners_of_vote(step, tests, give), default)

    def _winners_of_vote(self, step: Choice, tests: Mapping[int, str], give: Give) -> Iterator[Branch]:
        """A branch for each outcome, which holds where it has the most votes. In a tie, the earlier rule wins."""
        tests_by_outcome: dict[m.Value, dict[int, str]] = {}
        for index, test in tests.items():
            tests_by_outcome.setdefault(step.leaves[index].outcome, {})[index] = test
        votes, first_rule = {}, {}
        for outcome, own in tests_by_outcome.items():
            terms = [when(test, self.dialect.plain(step.votes[index]), self._zero) for index, test in own.items()]
            votes[outcome] = self.steps.name(f"votes {outcome}", self._sum("votes", terms))
            first = case([Branch(test, str(index)) for index, test in own.items()])
            first_rule[outcome] = self.steps.name(f"first {outcome}", first)

        def beats(one: m.Value, other: m.Value) -> str:
            tie = f"{votes[one]} = {votes[other]} AND {first_rule[one]} < {first_rule[other]}"
            return join("OR", [f"{first_rule[other]} IS NULL", f"{votes[one]} > {votes[other]}", tie])

        for outcome, own in tests_by_outcome.items():
            wins = [f"{first_rule[outcome]} IS NOT NULL"]
            wins += [beats(outcome, other) for other in tests_by_outcome if other != outcome]
            yield Branch(join("AND", wins, bare=True), case(_most_confident_first(step, own, give)))

    def _first(self, block: m.Rules, give: Give, depth: int = 1) -> str:
        """Nested CASEs. A block that may give nothing, or that lies too deep, repeats its test for each rule in it."""

        def branches(rules: m.Rules, above: list[str]) -> Iterator[Branch]:
            for rule in rules:
                tests = [*above, *map(self.sql.test, conjuncts(rule.when))]
                path = join("AND", tests, bare=True)
                if not isinstance(rule.then, m.Block):
                    yield Branch(path, *give(rule.then))
                elif rule.when and depth < self.dialect.deepest and _always_ends(rule.then.rules):
                    yield Branch(path, self._first(rule.then.rules, give, depth + 1))
                else:
                    yield from branches(rule.then.rules, tests)

        return case(branches(block, []))

    def _candidates(self, title: str, block: m.Rules, above: list[str]) -> Iterator[tuple[Any, str]]:
        """Each leaf's position, and the test under which it is a candidate."""
        for index, rule in enumerate(block):
            own = self.sql.test(rule.when) if rule.when else f"({fails(self._gives(block[:index]))})"
            if isinstance(rule.then, m.Block):
                yield from self._candidates(title, rule.then.rules, [*above, self.steps.name(f"{title} block", own)])
            else:
                yield rule.then, join("AND", [*above, own], bare=True)

    def _gives(self, rules: m.Rules) -> str:
        """Whether any of the rules gives a candidate."""
        if _always_ends(rules):
            return "TRUE"
        ways = []
        for rule in rules:
            tests = [self.sql.test(rule.when)] if rule.when else []
            if isinstance(rule.then, m.Block) and not _always_ends(rule.then.rules):
                tests.append(self._gives(rule.then.rules))
            ways.append(join("AND", tests))
        return self.sql.shallow(join("OR", ways))


def _most_confident_first(step: Choice, tests: Mapping[int, str], give: Give) -> list[Branch]:
    ranked = sorted(tests, key=lambda index: -(step.leaves[index].confidence or 0.0))
    return [Branch(tests[index], *give(index)) for index in ranked]


def _always_ends(block: m.Rules) -> bool:
    """Whether the block gives an outcome to every record."""
    return any(
        not rule.when and (not isinstance(rule.then, m.Block) or _always_ends(rule.then.rules)) for rule in block
    )
