"""What rules mean, as a tiny interpreter that shares no code with any back end.

It works in fractions, on the shortest decimal form of each number. Only an infinity is a float.

Records hold values of the right Python type, None for a gap, or something that is plainly not valid. `facts` maps
each relation that a decision tests to its column names and rows. By default those are the rulebook's stated facts.
"""

import math
import operator
from datetime import date, datetime
from fractions import Fraction

from rulewright.grammar import model as m
from rulewright.grammar.walk import leaves, names
from tests.oracle_functions import FUNCTIONS, day

PROBLEM = "problem"

COMPARE = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
TYPES = {"number": (int, float), "integer": (int, float), "text": (str,), "boolean": (bool,), "date": (date,)}


def decide(rulebook, record, facts=None):
    """Each decision's (value, rule name, confidence), all None if no rule matches, or else PROBLEM."""
    world = World(rulebook, record, facts)
    found = {}
    for name in rulebook.decisions:
        leaf = world.leaf(name)
        answer = (leaf.outcome, leaf.name, leaf.confidence) if leaf else (None, None, None)
        found[name] = PROBLEM if world.is_bad(name) else answer
    return found


def holds(rulebook, condition, record, facts=None):
    """Whether a condition holds. A bad cell counts as missing, and so does whatever needs it."""
    return World(rulebook, record, facts).holds(condition)


def value(rulebook, name, record, facts=None):
    """The value of an attribute, a score or a decision, or None. A number is the double nearest to it."""
    found = World(rulebook, record, facts).value(m.Name(name))
    return within(found, lambda each: float(each) if isinstance(each, Fraction) else each)


def within(value, change):
    """A value, or each in a list or among several outputs, changed."""
    if isinstance(value, dict):
        return {part: within(each, change) for part, each in value.items()}
    return [within(each, change) for each in value] if isinstance(value, list) else change(value)


def is_infinite(value):
    if isinstance(value, dict | list):
        return any(map(is_infinite, value.values() if isinstance(value, dict) else value))
    return value in (math.inf, -math.inf)


def exact(value):
    if isinstance(value, list):
        return list(map(exact, value))
    return Fraction(repr(value)) if type(value) in (int, float) and math.isfinite(value) else value


def apply(op, one, two):
    """One step of arithmetic, with None for a missing number."""
    if one is None or two is None:
        return None
    if op == "/" and two == 0:
        return None if one == 0 else math.inf if one > 0 else -math.inf
    if isinstance(one, float) or isinstance(two, float):  # Beside an infinity, only a number's sign matters.
        one, two = (x if isinstance(x, float) else float((x > 0) - (x < 0)) for x in (one, two))
    found = ARITHMETIC[op](one, two)
    return exact(found) if found == found else None


def is_valid(attribute, cell):
    if cell is None or cell != cell or cell in attribute.missing:
        return attribute.optional
    if cell in [code.value for code in attribute.codes]:
        return True
    if attribute.type == "timestamp":
        return type(cell) is datetime and cell.tzinfo is not None
    if attribute.type.startswith("list of "):
        return type(cell) is list and all(type(item) in TYPES[attribute.type.split()[-1]] for item in cell)
    if type(cell) not in TYPES[attribute.type] or cell in (math.inf, -math.inf):
        return False
    if attribute.type == "integer" and (cell != int(cell) or abs(cell) >= 2**53):
        return False
    if attribute.values and not attribute.open and cell not in attribute.values:
        return False
    return (attribute.low is None or cell >= attribute.low) and (attribute.high is None or cell <= attribute.high)


class World:
    def __init__(self, rulebook, record, facts):
        self.rulebook, self.record, self.facts, self.known = rulebook, record, facts, {}

    def is_bad(self, name):
        if name in self.rulebook.attributes:
            return name not in self.record or not is_valid(self.rulebook.attributes[name], self.record[name])
        if (name, "bad") not in self.known:
            self.known[name, "bad"] = any(map(self.is_bad, self.rulebook.reads[name])) or self.is_at_fault(name)
        return self.known[name, "bad"]

    def is_at_fault(self, name):
        decision = self.rulebook.decisions.get(name)
        if decision and decision.policy == "unique" and len(self.candidates(decision.rules)) > 1:
            return True
        return bool(decision) and is_infinite(self.work_out(name))

    def outcome(self, then):
        if isinstance(then, m.Outputs):
            return {part: self.amount(each) for part, each in zip(then.names, then.values)}
        return self.amount(then) if isinstance(then, m.Node) else then

    def value(self, expr):
        match expr:
            case m.Const(constant):
                return exact(constant)
            case m.Name(name):
                if name not in self.known:
                    found = None if self.is_bad(name) else self.work_out(name)
                    self.known[name] = exact(found) if found == found else None
                return self.known[name]
            case m.Arith((first, *rest), ops):
                total = self.amount(first)
                for op, operand in zip(ops, rest):
                    total = apply(op, total, self.amount(operand))
                return total
            case m.If(when, then, otherwise):
                return self.amount(then if self.holds(when) else otherwise)
            case m.Call("missing"):
                return None
            case m.Call(function, args):
                given = list(map(self.amount, args))
                if function in ("list", "coalesce"):
                    return given if function == "list" else next((each for each in given if each is not None), None)
                return None if None in given else exact(FUNCTIONS[function](*given))

    def amount(self, expr):
        """The value for arithmetic and ranking, in which a special code is missing."""
        attribute = self.rulebook.attributes.get(expr.name) if isinstance(expr, m.Name) else None
        found = self.value(expr)
        return None if attribute and found in [exact(code.value) for code in attribute.codes] else found

    def work_out(self, name):
        if name in self.rulebook.attributes:
            return None if self.record[name] in self.rulebook.attributes[name].missing else self.record[name]
        if name in self.rulebook.lets:
            return self.amount(self.rulebook.lets[name].value)
        if decision := self.rulebook.outputs.get(name):
            whole, part = self.value(m.Name(decision)), name.removeprefix(f"{decision}_")
            return [each[part] for each in whole] if isinstance(whole, list) else whole and whole[part]
        if name in self.rulebook.decisions and self.rulebook.decisions[name].policy == "collect":
            return [self.outcome(path[-1].then) for path in self.candidates(self.rulebook.decisions[name].rules)]
        if name in self.rulebook.decisions:
            return self.outcome(leaf.rule.then) if (leaf := self.leaf(name)) else None
        total = Fraction(0)
        for line in self.rulebook.scores[name].lines:
            if line.when is None or self.holds(line.when):
                if isinstance(line.points, m.Block):
                    points = next((path[-1].then for path in self.candidates(line.points.rules)), 0)
                else:
                    points = self.amount(line.points) or 0
                total = apply("+", total, exact(points))
        return total

    def holds(self, condition):
        match condition:
            case m.Compare(left, op, right):
                one, two = map(self.amount if op[0] in "<>" else self.value, (left, right))
                if one is None or two is None:
                    return False
                if type(one) is not type(two):  # A timestamp beside a date is its own date.
                    one, two = day(one), day(two)
                for attribute in map(self.rulebook.attributes.get, names(condition)):
                    if attribute and attribute.ordered and m.Name(attribute.name) in (left, right) and op[0] in "<>":
                        return COMPARE[op](attribute.values.index(one), attribute.values.index(two))
                return COMPARE[op](one, two)
            case m.In(subject, values):
                return self.value(subject) in map(exact, values)
            case m.Missing(subject):
                return self.value(subject) is None
            case m.Not(part):
                return not self.holds(part)
            case m.And(parts):
                return all(map(self.holds, parts))
            case m.Or(parts):
                return any(map(self.holds, parts))
            case m.AtLeast(count, parts):
                return sum(map(self.holds, parts)) >= count
            case m.Atom(relation, args, named):
                columns, rows = self.extension(relation)
                given = list(zip(map(columns.index, named) if named else range(len(args)), args))
                return any(all(self.matches(arg, row[column]) for column, arg in given) for row in rows)

    def matches(self, arg, cell):
        if isinstance(arg, m.Var):
            return True
        given = self.value(arg)
        return given is not None and given == exact(cell) and isinstance(given, bool) == isinstance(cell, bool)

    def extension(self, relation):
        if self.facts is not None:
            return list(self.facts[relation][0]), self.facts[relation][1]
        columns = [column.name for column in self.rulebook.relations[relation].columns]
        atoms = [fact.atom for fact in self.rulebook.of(m.Fact) if fact.atom.relation == relation]
        cells = [dict(zip(atom.names or columns, (arg.value for arg in atom.args))) for atom in atoms]
        return columns, [tuple(map(row.get, columns)) for row in cells]

    def candidates(self, block):
        """The path to each leaf that holds. `otherwise` holds if no earlier rule of its block gave one."""
        found = []
        for rule in block:
            if self.holds(rule.when) if rule.when else not found:
                inner = self.candidates(rule.then.rules) if isinstance(rule.then, m.Block) else [()]
                found += [(rule, *path) for path in inner]
        return found

    def leaf(self, name):
        decision = self.rulebook.decisions[name]
        paths = {tuple(map(id, path)) for path in self.candidates(decision.rules)}
        found = [leaf for leaf in leaves(decision) if tuple(map(id, leaf.path)) in paths]
        if not found or decision.policy in ("first", "unique", "collect"):
            return next(iter(found), None)
        if decision.policy == "vote":
            totals = {}
            for leaf in found:
                totals[leaf.outcome] = totals.get(leaf.outcome, 0) + exact(leaf.confidence)
            found = [leaf for leaf in found if leaf.outcome == max(totals, key=totals.get)]
        return max(found, key=lambda leaf: leaf.confidence)
