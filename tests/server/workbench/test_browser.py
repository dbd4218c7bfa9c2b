"""Each of an analyst's jobs, done in Chromium against the real command."""

import csv
import random

import pytest

import rulewright as rw
from rulewright.exporting.formats import ENDINGS
from tests.serving import running

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=alert(1)></script>"
RULES = f"""attribute age: integer from 0.
attribute debt: number from 0 step 100 flexible cost 1 per 100.
attribute housing: {{"own", "rent", "{MARKUP}"}}.

score risk {{
  0.001 * debt.
  2 if housing = "rent".
}}

decision offer first {{
  minor: if age < 18 then "decline".
  risky: if risk >= 5 then "refer".
  odd: if housing = "{MARKUP}" then "{MARKUP}".
  usual: otherwise "approve".
}}

assert adults: if age < 18 then offer = "decline".

guarantees("ann", "bob").
guarantees("bob", "{MARKUP}").

exposed(?a, ?b) if guarantees(?a, ?b).
exposed(?a, ?c) if guarantees(?a, ?b) and exposed(?b, ?c).
"""
RECORDS = [
    {"customer": "c1", "age": 17, "debt": 0, "housing": "own"},
    {"customer": "c2", "age": 19, "debt": 1000, "housing": "own"},
    {"customer": "c3", "age": 40, "debt": 4000, "housing": "rent"},
    {"customer": MARKUP, "age": 50, "debt": 0, "housing": MARKUP},
]
PAGES = ["", "text", "review", "try", "files", "ask", "network?value=bob", "decisions", "monitor", "versions", "learn"]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workbench")
    with running(folder / "loans.kb", "--edit", "--log", folder / "decisions.log") as http:
        http.kb, http.is_logged = folder / "loans.kb", False
        yield http


def store(served, text):
    """Make these the rules, and wait until they decide."""
    with rw.KnowledgeBase(served.kb) as kb:
        base = str(kb.rulebook)
    served.post("/workbench/save", data={"draft": text, "base": base}).raise_for_status()


@pytest.fixture
def service(served):
    store(served, RULES)
    if not served.is_logged:
        served.is_logged = served.post("/decide", json=RECORDS).is_success
    return served


@pytest.fixture
def table(tmp_path):
    return write(tmp_path / "applicants.csv", RECORDS)


def write(path, records):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, records[0])
        writer.writeheader()
        writer.writerows(records)
    return path


def saved(service):
    return str(rw.read_rulebook(service.kb))


def cell(page, statement, row, which):
    return page.locator(
        f'[data-statement="{statement}"] [data-row="{row}"] :is([data-column="{which}"], [data-field="{which}"])'
    )


def type_in(page, statement, row, which, text):
    cell(page, statement, row, which).click()
    page.locator(".cell-editor").fill(text)
    page.keyboard.press("Enter")


def edit(page, *arguments):
    type_in(page, *arguments)
    expect(page.locator(".cell-editor")).to_have_count(0)


def save(page, comment):
    if not page.url.endswith("review"):
        page.get_by_role("link", name="Review and save").click()
    page.get_by_label("Comment").fill(comment)
    page.get_by_role("button", name="Save a new version").click()
    page.wait_for_url("**/versions")


def download(page, button):
    with page.expect_download() as waiting:
        page.get_by_role("button", name=button, exact=True).click()
    return waiting.value


def test_from_nothing_to_learned_rules(served, visit, tmp_path):
    store(served, "")
    chance = random.Random(0)
    debts = [chance.randrange(100) * 100 for _ in range(200)]
    rows = [{"debt": x, "leak": x > 6000, "status": "bad" if x > 6000 else "good"} for x in debts]
    page = visit(served)
    page.get_by_role("link", name="Learn from a table").click()
    page.get_by_label("Table").set_input_files(write(tmp_path / "past.csv", rows))
    page.get_by_label("Decide status").check()
    page.get_by_label("Use leak").uncheck()
    page.get_by_label("Method").select_option("cart")
    page.get_by_role("button", name="Learn").click()
    expect(page.locator("#learned")).to_contain_text("Accuracy")
    expect(page.locator("#stages")).to_contain_text("earning")
    expect(page.get_by_role("table", name="Rules of status")).to_contain_text("debt")
    assert saved(served) == ""
    save(page, "First rules")
    rulebook = rw.read_rulebook(served.kb)
    assert list(rulebook.attributes) == ["debt"] and rulebook.origin.scores.accuracy > 0.9
    assert rw.Engine(rulebook).decide({"debt": 9000})["status"] == "bad"


def test_edit_cells_review_save_and_restore(service, visit, table):
    page, before = visit(service), saved(service)
    type_in(page, "offer", 0, "age", "< twenty")
    expect(page.locator("#fault")).to_contain_text('nothing is named "twenty"')
    page.locator(".cell-editor").fill("< 21")
    page.keyboard.press("Enter")
    expect(cell(page, "offer", 0, "age")).to_have_text("< 21")
    edit(page, "risk", 1, "outcome", "+0.5")
    page.get_by_role("link", name="Review and save").click()
    expect(page.locator("#changes ins").last).to_contain_text("age < 21")
    expect(page.locator("#findings")).to_contain_text("1 assertion proved")
    expect(page.locator("#log-flips")).to_contain_text("2 of 4 logged decisions would flip")
    page.get_by_label("In a table of yours").set_input_files(table)
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#table-flips")).to_contain_text("2 of 4 rows would flip")
    assert saved(service) == before

    save(page, MARKUP)
    assert saved(service) == before.replace("minor: if age < 18", "minor: if age < 21").replace("  2 if", "  0.5 if")
    expect(page.get_by_role("row").nth(1)).to_contain_text(MARKUP)
    expect(page.locator("#draft-bar")).to_be_hidden()
    page.get_by_role("row").nth(2).get_by_role("link").click()
    expect(page.locator("#changes ins").last).to_contain_text("age < 18")
    page.get_by_label("Comment").fill("Back")
    page.get_by_role("button", name="Restore version").click()
    page.wait_for_url("**/versions")
    assert saved(service) == before


def test_editing_by_keyboard_alone(service, visit):
    page = visit(service)
    while not page.evaluate("'field' in document.activeElement.dataset"):
        page.keyboard.press("Tab")
    for key in ("ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    page.keyboard.type("[20..30)")
    page.keyboard.press("Enter")
    expect(cell(page, "offer", 1, "age")).to_have_text("[20..30)")
    expect(cell(page, "offer", 1, "age")).to_be_focused()
    page.keyboard.press("Control+z")
    expect(cell(page, "offer", 1, "age")).to_have_text("–")
    expect(page.locator("#draft-bar")).to_be_hidden()


def test_rows_and_columns_of_a_long_table(service, visit):
    rules = "".join(f'r{at}: if x = {at} then "a{at % 3}".\n' for at in range(1000))
    store(service, f'attribute x: integer. attribute y: number. decision d first {{ {rules} otherwise "b". }}')
    page = visit(service)
    page.get_by_role("link", name="Next").click()
    page.get_by_role("button", name="Add column").click()
    edit(page, "d", 160, "y", "> 5")
    expect(cell(page, "d", 160, "y")).to_be_in_viewport()
    cell(page, "d", 160, "up").click()
    expect(cell(page, "d", 159, "name")).to_have_text("r160")
    cell(page, "d", 161, "remove").click()
    expect(cell(page, "d", 161, "name")).to_have_text("r162")
    page.get_by_label("Find a rule").fill("y")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="A plan may change y").click()
    expect(page.get_by_role("grid", name="Attributes")).to_contain_text("flexible")
    expect(page.locator('[data-statement="d"] [data-row]')).to_have_count(1)
    page.goto("text")
    text = page.get_by_label("Rule text").input_value()
    assert 'r160: if x = 160 and y > 5 then "a1".\n  r159: if x = 159 then "a0".\n  r162' in text


def test_text_errors_are_shown_in_place_and_leaving_loses_nothing(service, visit):
    page = visit(service)
    cell(page, "offer", 0, "age").click()
    page.locator(".cell-editor").fill("< 25")
    page.get_by_role("link", name="Text").click()  # The cell is still open.
    page.wait_for_url("**/text")
    text = page.get_by_label("Rule text")
    expect(page.locator("#parsed")).to_contain_text("No errors")
    good = text.input_value()
    assert "minor: if age < 25" in good
    text.fill(broken := good.replace("risk >= 5", "rsik >= 5"))
    expect(page.locator("#parsed")).to_contain_text('Line 12. rsik is not declared. Did you mean "risk"?')
    expect(page.locator("#fault-line")).to_be_visible()
    again = page.context.new_page()
    page.close()
    again.goto("")
    again.get_by_role("link", name="Mend it in the text").click()
    expect(again.get_by_label("Rule text")).to_have_value(broken)


def test_two_editors_never_overwrite_each_other(service, visit):
    ann, bob, cy = visit(service), visit(service), visit(service)
    edit(ann, "offer", 0, "age", "< 21")
    edit(bob, "offer", 1, "risk", ">= 7")
    edit(cy, "offer", 0, "age", "< 25")
    bob.get_by_role("link", name="Review and save").click()
    expect(bob.locator("#changes ins")).to_contain_text("risk >= 7")
    save(ann, "Older")

    bob.get_by_label("Comment").fill("Looser")
    bob.get_by_role("button", name="Save a new version").click()
    expect(bob.locator("#not-saved")).to_contain_text("Someone else saved")
    assert "risk >= 7" not in saved(service)
    with bob.expect_navigation():
        bob.get_by_role("button", name="Bring their edits").click()
    save(bob, "Looser")
    assert "risk >= 7" in saved(service) and "age < 21" in saved(service)

    cy.get_by_role("link", name="Review and save").click()
    cy.get_by_role("button", name="Bring their edits").click()
    expect(cy.locator("#fault-line")).to_be_visible()
    assert all(part in cy.get_by_label("Rule text").input_value() for part in ("<<<<<<<", "age < 25", "age < 21"))


def test_try_a_record(service, visit):
    page = visit(service, "try")
    page.get_by_label("age").fill("forty")
    page.get_by_label("debt").fill("4000")
    page.get_by_label("housing").select_option("rent")
    page.get_by_role("button", name="Decide").click()
    expect(page.get_by_label("age")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("age").fill("40")
    page.keyboard.press("Enter")
    expect(page.locator(".decided h2")).to_have_text("offer refer")
    expect(page.locator(".reasons")).to_contain_text("debt is 4000")
    expect(page.locator(".decided pre")).to_contain_text("risk >= 5")
    page.get_by_role("button", name='offer = "approve"').click()
    expect(page.locator("#plans")).to_contain_text("from 4000 to 2900")
    page.get_by_role("button", name="Try it").click()
    expect(page.locator(".decided h2")).to_have_text("offer approve")

    page.goto("")
    edit(page, "offer", 0, "age", "< 50")
    page.goto("try")
    expect(page.locator(".decided h2")).to_have_text("offer decline")
    page.get_by_label("Saved rules").check()
    expect(page.locator(".decided h2")).to_have_text("offer approve")


def test_downloads(service, visit, table):
    page = visit(service, "files")
    page.get_by_label("Table", exact=True).set_input_files(table)
    decided = download(page, "Decide and download")
    assert decided.suggested_filename == "applicants-decided.csv"
    assert list(rw.read_table(decided.path())["offer"]) == ["decline", "approve", "refer", MARKUP]
    formats = page.get_by_role("form", name="Download the rules").locator("[name=ending]")
    assert formats.locator("option").count() == len(ENDINGS)
    assert download(page, "Download").path().read_text() == saved(service)
    formats.select_option(".sql")
    page.get_by_label("Table to select from").fill("applicants")
    assert "applicants" in download(page, "Download").path().read_text()


def test_ask_open_a_proof_and_walk_the_network(service, visit):
    page = visit(service, "ask")
    page.get_by_label("SPARQL").check()
    page.get_by_label("Question").fill('SELECT ?x WHERE { ?s ?p "ann", ?x }')
    page.keyboard.press("Control+Enter")
    expect(page.locator("#answers table")).to_contain_text("ann")
    page.get_by_label("Rule language").check()
    page.get_by_label("Question").fill('find exposed("ann", ?who).')
    page.get_by_role("button", name="Ask", exact=True).click()
    page.get_by_role("row", name="img").get_by_role("button", name="Why?").click()
    expect(page.locator(".proof")).to_contain_text(f'guarantees("bob", "{MARKUP}")')
    page.get_by_role("link", name=MARKUP).click()
    page.locator(".network").get_by_role("link", name="bob").click()
    page.get_by_role("table").get_by_role("link", name="ann").first.click()
    expect(page.get_by_role("heading", name="ann")).to_be_visible()


def test_search_the_log_and_see_the_monitor(service, visit, tmp_path):
    page = visit(service, "decisions")
    expect(page.get_by_role("heading", name="4 entries")).to_be_visible()
    page.get_by_label("Field").fill("customer")
    page.get_by_label("has the value").fill("c3")
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_role("heading", name="1 entry")).to_be_visible()
    page.get_by_role("table").get_by_role("link").click()
    expect(page.locator(".decided h2")).to_have_text("offer refer")
    page.get_by_role("button", name="Try it").click()
    expect(page.get_by_label("debt")).to_have_value("4000")

    page.goto("monitor")
    expect(page.locator("#periods")).to_contain_text("4 records")
    page.get_by_text("Add true outcomes").click()
    truths = [{"customer": "c2", "offer": "approve"}, {"customer": "c3", "offer": "approve"}]
    page.get_by_label("Table of outcomes").set_input_files(write(tmp_path / "outcomes.csv", truths))
    page.get_by_role("button", name="Show").click()
    expect(page.locator("section", has_text="How it turned out")).to_contain_text("50.0%")


def test_every_page_fits_a_narrow_window_and_keeps_text_as_text(service, visit):
    page = visit(service)
    edit(page, "offer", 0, "age", "< 21")
    page.set_viewport_size({"width": 360, "height": 700})
    for path in PAGES:
        page.goto(path)
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert page.locator("img").count() == 0, path
        unlabelled = "all => all.filter(x => !x.labels.length && !x.ariaLabel).map(x => x.name)"
        assert page.locator("input:not([type=hidden]), select, textarea").evaluate_all(unlabelled) == [], path
