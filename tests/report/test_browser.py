"""The report as headless Chromium shows it."""

import random

import numpy as np
import pandas as pd
import pytest

import rulewright as rw
from rulewright.grammar.text.printer import identifier, literal
from rulewright.report import report
from tests.report.browser import CHROMIUM, QUIET, visit

MARKUP = [
    "<b>bold</b>",
    "<script>console.error(1)</script>",
    '"><img src=x>',
    "</text></svg><i>",
    "$x^2$ and $\\frac",
    "{{ 7 * 7 }} &amp;",
    "_under",
]


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if CHROMIUM is None:
        pytest.skip("needs Chromium on the PATH")
    with api.sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield opened
        opened.close()


@pytest.fixture
def look(browser, tmp_path):
    pages = []

    def opened(html):
        (path := tmp_path / "report.html").write_text(html, encoding="utf-8")
        page, faults = visit(browser, path)
        pages.append(page)
        assert faults == []
        return page

    yield opened
    for page in pages:
        page.close()


def titles(page):
    return page.locator("figcaption b").all_text_contents()


@pytest.mark.parametrize(
    ("name", "method", "group"),
    [
        ("german", "auto", "personal_status"),
        ("german", "rerx", "age"),
        ("adult", "auto", "native_country"),
        ("car", "auto", "doors"),
        ("car", "rerx", "doors"),
    ],
)
def test_public_tables(shared, look, name, method, group):
    frame = rw.read_table(shared / "data" / f"{name}.csv")
    rulebook = rw.learn(frame.sample(min(3000, len(frame) // 2), random_state=0), frame.columns[-1], method=method)
    page = look(report(rulebook, frame, groups=group).html)
    own = "Pruned network" if method == "rerx" else "Accuracy against size"
    common = {"Decision tree", "Semantic network", "Confusion matrix", "ROC curve", "Calibration", "Drift by rule"}
    if frame.iloc[:, -1].nunique() == 2:
        common.add("The trade-off of cut-offs")
    assert set(titles(page)) == {own, *common, "Drift by attribute", f"Outcomes by {group}"}


def long_list(rng, names, outcomes):
    tests = (" and ".join(f"{n} < {rng.randrange(5, 25)}" for n in rng.sample(names, 3)) for _ in range(1000))
    ends = (literal(rng.choice(outcomes)) for _ in range(1000))
    return "\n".join(f"if {test} then {end} seen ({end}: {rng.randrange(1, 9999)})." for test, end in zip(tests, ends))


def deep_tree(rng, names, outcomes, leaves=1000):
    def branch(size):
        if size == 1:
            return f"{literal(rng.choice(outcomes))} confidence 0.{rng.randrange(50, 99)}."
        return "{" + deep_tree(rng, names, outcomes, size) + "}"

    left = max(1, leaves // 3)
    return f"if {rng.choice(names)} < {rng.randrange(20, 60)} then {branch(left)}\notherwise {branch(leaves - left)}"


@pytest.mark.parametrize("shape", [long_list, deep_tree])
def test_a_thousand_rules_with_long_names_and_many_classes(look, shape):
    columns = [f"Months since the WWW statement of account number {number}" for number in range(40)]
    outcomes = [f"Refer to the underwriting desk of region {number}" for number in range(11)] + ["拒否" * 20]
    names, rng = list(map(identifier, columns)), np.random.default_rng(0)
    declared = "".join(f"attribute {name}: integer.\n" for name in names)
    rulebook = rw.parse(declared + "decision route first {" + shape(random.Random(0), names, outcomes) + "}")
    frame = pd.DataFrame(rng.integers(0, 100, (2000, 40)), columns=columns).assign(route=rng.choice(outcomes, 2000))
    page = look(report(rulebook, frame, groups=["route", columns[0]]).html)
    assert page.locator("table").first.locator(".outcome").count() == 1000
    assert "28 of 1,000" in page.locator("svg text").all_text_contents()


def test_hand_written_decisions(shared, look):
    examples = shared / "examples"
    page = look(report(examples / "loans.rules", examples / "applicants.csv", groups="housing").html)
    assert page.locator(".decision").all_text_contents() == ["Decision risk", "Decision offer"]
    assert {"watched (relation)", "risk (decision)"} <= set(page.locator("svg text").all_text_contents())


@pytest.mark.parametrize("method", ["c45", "neurorule"])
def test_markup_stays_text(look, method):
    rng, column, target = np.random.default_rng(0), "<u>$a$</u>", "</title><s>"
    cells = rng.choice(MARKUP, 400)
    frame = pd.DataFrame({column: cells, target: np.where(np.isin(cells, MARKUP[:3]), "<em>$y$</em>", "_<hr>")})
    rulebook = rw.learn(frame, target, method=method)
    rulebook = rulebook.declare(column, called=MARKUP[1], reason=MARKUP[2])
    made, strays = report(rulebook, frame, groups=column, title=MARKUP[1]), "script, img, i, u, s, em, hr, td b"
    page = look(made.html)
    assert page.locator(strays).count() == 0
    assert page.title() == page.locator("h1").text_content() == MARKUP[1]
    assert set(MARKUP) <= set(page.locator("td").all_text_contents())
    drawn = page.locator("svg text").all_text_contents()
    assert {column, target, "<em>$y$</em>", "_<hr>", *MARKUP[2:], MARKUP[0]} <= set(drawn)

    page = look(f"<!doctype html><meta charset=utf-8>{rulebook._repr_html_()}")
    assert page.locator(strays).count() == 0
    assert set(page.locator(".outcome").all_text_contents()) == {"<em>$y$</em>", "_<hr>"}
    page = look(f"<!doctype html><meta charset=utf-8>{made._repr_html_()}")
    assert page.frame_locator("iframe").locator("h1").text_content() == MARKUP[1]


def test_the_check_sees_labels_that_overlap(browser, tmp_path):
    (path := tmp_path / "bad.html").write_text('<svg><text y="20">one</text><text y="22">two</text></svg>')
    assert visit(browser, path)[1] == ['null: "two" overlaps "one"']
