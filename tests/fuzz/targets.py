"""What is fuzzed, from which seeds, and a mutator that works on words so that most inputs get past the lexer."""

import random
import re
import tempfile
from contextlib import suppress
from pathlib import Path

import rulewright as rw
from rulewright.extractors.convert.files import convert_file
from tests.strategies import random_rulebook

ROOT = Path(__file__).resolve().parents[2]
TOKEN = re.compile(
    rb'\s+|#.*|"(?:\\.|[^"\\\n])*"|\d{4}-\d\d-\d\d|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|\??\w+|[<>!]=|(?s:.)'
)
KEYWORDS = re.findall(
    rb"[a-z]{2,}", b" ".join(re.findall(rb'"\w+"|/\(.*', (ROOT / "rulewright/grammar/text/rules.lark").read_bytes()))
)
NUMBERS = b"0 1 -1 2 3 7 0.5 -0.0 1e-320 1e308 -1e308 1e39 4294967296 9007199254740993 9223372036854775807".split()
ODD = b'"" " " true null NaN inf [] {} 0001-01-01 9999-12-31 `a`  ?_ < <= = != > >= + - * / ( ) { } , . :'.split()
SAMPLES = {"number": 0.5, "integer": 30, "text": "a", "boolean": True, "date": "2026-01-31"}
SAMPLES["timestamp"] = "2026-01-31T10:00Z"


def mutate(content, rng):
    """The content with a word swapped for one of its kind or for any, or a stretch dropped or copied."""
    tokens = TOKEN.findall(content) or [b"x"]
    words = [index for index, token in enumerate(tokens) if token.strip() and token[:1] != b"#"] or [0]
    at, move = rng.choice(words), rng.random()
    if move < 0.35:
        numbers = [index for index in words if re.match(rb"-?\d", tokens[index])]
        tokens[rng.choice(numbers or words)] = rng.choice(NUMBERS)
    elif move < 0.6:
        tokens[at] = rng.choice([tokens[i] for i in words if _kind(tokens[i]) == _kind(tokens[at])])
    elif move < 0.7:
        tokens[at] = rng.choice(KEYWORDS + NUMBERS + ODD)
    elif move < 0.8:
        tokens[at : at + rng.randint(1, 6)] = []
    elif move < 0.9:
        tokens.insert(rng.choice(words), b"".join(tokens[at : at + rng.randint(1, 8)]) + b" ")
    else:
        lines = content.split(b"\n")
        lines[rng.randrange(len(lines))] += b"\n" + rng.choice(lines)
        return b"\n".join(lines)
    return b"".join(tokens)


def _kind(token):
    return token in KEYWORDS, token[:1].isalpha(), token[:1].isdigit(), token[:1] in b'"?', token[:1] in b"<>=!"


def rules(content):
    """Whether the text parsed. If so it prints and parses back, simplified and flattened too, and decides."""
    try:
        rulebook = rw.parse(content.decode(errors="surrogateescape"))
    except rw.Error as error:
        assert str(error)
        return False
    assert rw.parse(str(rulebook)) == rulebook
    assert rw.parse(str(rw.simplify(rulebook))).terms <= rulebook.terms
    rw.parse(str(rw.flatten(rulebook)))
    with suppress(rw.Error):  # The rules may hold no decision, or test a relation that is stored elsewhere.
        engine = rw.Engine(rulebook)
        for record in {}, {each.name: (*each.values, SAMPLES.get(each.type, []))[0] for each in engine.needs()}:
            result = engine.decide(record)
            result.to_json(), result.explain()
    return True


def models(content):
    """Whether the file converted. If so its rules parse back."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model")).write_bytes(content)
        try:
            rulebook = convert_file(path, "prediction")
        except rw.Error:
            return False
    assert rw.parse(str(rulebook)) == rulebook
    return True


def rule_seeds():
    for page in sorted((ROOT / "docs").glob("*.md")):
        yield from (text.encode() for text in re.findall(r"^```rules.*?\n(.*?)^```", page.read_text(), re.M | re.S))
    texts = (str(random_rulebook(random.Random(seed))).encode() for seed in range(60))
    yield from sorted(texts, key=len)[:20]


def model_seeds():
    import pandas as pd
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    frame = pd.DataFrame({"x": range(120), "c": pd.Categorical(list("abcd" * 30))})
    for y in ((frame["x"] > 80) | (frame["c"] == "b"), frame["x"] // 40):
        boosted = XGBClassifier(n_estimators=1, max_depth=2, enable_categorical=True).fit(frame, y)
        yield bytes(boosted.get_booster().save_raw("json"))
        light = LGBMClassifier(n_estimators=1, num_leaves=3, min_data_per_group=5, verbose=-1).fit(frame, y)
        yield re.sub(r"\n\[(?!categorical_feature).*", "", light.booster_.model_to_string()).encode()


TARGETS = {"rules": (rules, rule_seeds), "models": (models, model_seeds)}
