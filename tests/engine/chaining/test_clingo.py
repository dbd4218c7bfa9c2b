import random

import rulewright as rw
from rulewright.engine.chaining.query import query_rows
from tests.engine.chaining.programs import atom, random_program

SEEDS = {"tuples": range(50), "arrays": range(50, 70), "kernels": range(70, 90), "hashed": range(90, 100)}


def agree(seed):
    program, rng = random_program(seed), random.Random(seed)
    engine, asked = rw.Engine(rw.parse(program.rules)), []
    for name, arity in list(program.arities.items())[4:]:
        every = "XYZ"[:arity]
        asked.append(([atom(name, every)], every))
        for _ in range(3):
            terms = [rng.randrange(4) if rng.random() < 0.5 else each for each in every]
            asked.append(([atom(name, terms)], [each for each in terms if isinstance(each, str)]))
        asked.append(([atom("n", rng.choice(every)), atom(name, every)], None))
        asked.append(([atom("t", "XYZ"), tuple("not " + each for each in atom(name, every))], "XYZ"))
    extra = ""
    for number, (parts, shown) in enumerate(asked):
        shown = dict.fromkeys(c for _, text in parts for c in text if c.isupper()) if shown is None else shown
        extra += f"\nq{number}({','.join(shown)}) :- {', '.join(part[1] for part in parts)}."
    model = program.model(extra)
    for number, (parts, _) in enumerate(asked):
        text = f"find {' and '.join(part[0] for part in parts)}."
        try:
            found = query_rows(engine.kb, text)[1]
        except rw.RuleError as error:
            if "two equal amounts" not in str(error):  # clingo takes them for one.
                raise
            continue
        assert found == sorted(model.get(f"q{number}", ())), f"{text}\n{program.rules}"
    return sum(len(rows) for name, rows in model.items() if name.startswith("p"))


def test_generated_programs_agree_with_clingo(route):
    assert sum(map(agree, SEEDS[route])) > 5 * len(SEEDS[route])
