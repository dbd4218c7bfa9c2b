"""Random stratified programs, written both in the rule language and for clingo."""

import random
from dataclasses import dataclass

import clingo

VARIABLES = "XYZW"


@dataclass
class Program:
    rules: str
    asp: str
    arities: dict[str, int]

    def model(self, extra=""):
        """The one answer set, as rows by relation."""
        control = clingo.Control(["--warn=none"])
        control.add("base", [], self.asp + extra)
        control.ground([("base", [])])
        found = {}
        with control.solve(yield_=True) as models:
            for atom in next(iter(models)).symbols(atoms=True):
                found.setdefault(atom.name, set()).add(tuple(each.number for each in atom.arguments))
        return found


def atom(name, terms):
    ours = (f"?{term.lower()}" if isinstance(term, str) else str(term) for term in terms)
    return f"{name}({', '.join(ours)})", f"{name}({','.join(map(str, terms))})"


def random_program(seed):
    rng = random.Random(seed)
    size = rng.randint(3, 6)
    arities, lines = {"e": 2, "f": 2, "n": 1, "t": 3}, []
    for name, arity in arities.items():
        for _ in range(rng.randint(size, size + size**arity // 4)):
            lines.append(tuple(each + "." for each in atom(name, [rng.randrange(size) for _ in range(arity)])))
    for level in range(rng.randint(1, 3)):
        lower = dict(arities)
        own = {f"p{level}{letter}": rng.choice([1, 2, 2, 2, 3]) for letter in "ab"[: rng.randint(1, 2)]}
        arities |= own
        for name, arity in own.items():
            lines.append(_rule(rng, size, name, arity, lower, lower))
            for _ in range(rng.randint(0, 2)):
                shaped = arity == 2 and rng.random() < 0.6
                lines.append(_classic(rng, name, arities) if shaped else _rule(rng, size, name, arity, arities, lower))
            if rng.random() < 0.2:
                lines.append(tuple(each + "." for each in atom(name, [rng.randrange(size) for _ in range(arity)])))
    rng.shuffle(lines)
    lines = list(dict.fromkeys(lines))  # We count a fact that is stated twice as two, and clingo as one.
    return Program("\n".join(ours for ours, _ in lines), "\n".join(theirs for _, theirs in lines), arities)


def _classic(rng, name, arities):
    """The shapes that have rewritings of their own."""
    binary = [each for each, arity in arities.items() if arity == 2]
    edge, loop = rng.choice(binary), rng.choice([name, name, binary[-1]])
    body = rng.choice(
        [
            [(loop, "XY"), (edge, "YZ")],
            [(edge, "XY"), (loop, "YZ")],
            [(name, "XY"), (name, "YZ")],
            [(edge, "XY"), (loop, "YW"), (edge, "ZW")],
            [(loop, "ZX")],
        ]
    )
    head, parts = atom(name, "XZ"), [atom(*each) for each in body]
    return f"{head[0]} if {' and '.join(p[0] for p in parts)}.", f"{head[1]} :- {', '.join(p[1] for p in parts)}."


def _rule(rng, size, name, arity, readable, lower):
    def some(relations, terms):
        relation = rng.choice(list(relations))
        chosen = [rng.randrange(size) if rng.random() < 0.1 else rng.choice(terms) for _ in range(relations[relation])]
        return relation, chosen

    first = rng.choice(list(readable))
    positive = [(first, rng.sample(VARIABLES, readable[first]))]
    positive += [some(readable, VARIABLES) for _ in range(rng.randint(0, 2))]
    bound = sorted({term for _, terms in positive for term in terms if isinstance(term, str)})
    parts = [atom(*each) for each in positive]
    choices = [""]  # clingo has no `or` in a body, so it gets a rule for each choice
    for new in "UV"[: rng.randint(0, 2)]:
        x, y = rng.choice(bound), rng.choice([*bound, str(rng.randrange(size))])
        a, b, c = f"?{x.lower()}", y if y.isdigit() else f"?{y.lower()}", f"?{new.lower()}"
        op = rng.choice(["<", "<=", "=", "!=", ">", ">="])
        match rng.randrange(8):
            case 0:
                parts.append((f"{a} {op} {b}", f"{x} {op} {y}"))
            case 1:
                parts.append(tuple("not " + each for each in atom(*some(lower, [*bound, "_"]))))
            case 2:
                sign = rng.choice("+-*")
                ours = f"{c} = {a} {sign} {b} and {c} >= -2 and {c} < {size + 2}"
                parts.append((ours, f"{new} = {x} {sign} {y}, {new} >= -2, {new} < {size + 2}"))
                bound.append(new)
            case 3:
                relation = rng.choice(list(lower))
                terms = ["A", *(rng.choice(["B", *bound]) for _ in range(lower[relation] - 1))]
                inner, function = atom(relation, terms), rng.choice(["count", "sum", "min", "max"])
                ours = f"{c} = {function}({'' if function == 'count' else '?a for '}{inner[0]})"
                theirs = f"{new} = #{function}{{{','.join(terms)} : {inner[1]}}}, {new} < #sup, {new} > #inf"
                parts.append((ours, theirs))
                bound.append(new)
            case 4:
                one, two = (atom(*some(readable, bound)) for _ in "12")
                parts.append((f"({one[0]} or {two[0]} and {a} {op} {b})", "#true"))
                choices = [f"{old}, {each}" for old in choices for each in (one[1], f"{two[1]}, {x} {op} {y}")]
            case 5:
                one, two = atom("e", [x, new]), atom(rng.choice([n for n in readable if readable[n] == 2]), [new, x])
                local = atom("f", [x, f"L{new}"])
                parts.append((f"({one[0]} or {two[0]} and {local[0]})", "#true"))
                choices = [f"{old}, {each}" for old in choices for each in (one[1], f"{two[1]}, {local[1]}")]
                bound.append(new)
            case 6:
                inner = atom(rng.choice([each for each in lower if lower[each] == 2]), [x, "C"])
                parts.append((f"not ({inner[0]} and ?c {op} {b})", f"#count{{C : {inner[1]}, C {op} {y}}} = 0"))
            case 7:
                one, two, three = (atom(*some(readable, bound)) for _ in "123")
                parts.append((f"at least 2 of ({one[0]}, {two[0]}, {three[0]})", "#true"))
                pairs = (one, two), (one, three), (two, three)
                choices = [f"{old}, {p[1]}, {q[1]}" for old in choices for p, q in pairs]
    rng.shuffle(parts)
    head = atom(name, [rng.randrange(size) if rng.random() < 0.05 else rng.choice(bound) for _ in range(arity)])
    theirs = "\n".join(f"{head[1]} :- {', '.join(part[1] for part in parts)}{choice}." for choice in choices)
    return f"{head[0]} if {' and '.join(part[0] for part in parts)}.", theirs
