"""One browser for all these tests, and a page that keeps a list of what a user would trip over."""

import pytest

from tests.report.browser import CHROMIUM, QUIET
from tests.serving import TOKEN

PATIENCE_MS = 90_000  # Learning starts a process, on a machine that may be busy.


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if CHROMIUM is None:
        pytest.skip("needs Chromium on the PATH")
    api.expect.set_options(timeout=PATIENCE_MS)
    with api.sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield opened
        opened.close()


@pytest.fixture
def visit(browser):
    """Opens a service's link as a new user. No page may log an error, break its policy or call another host."""
    contexts, faults = [], []

    def note_message(message):
        if "Failed to load resource" not in message.text or "/static/" in message.location["url"]:
            faults.append(message.text)

    def opened(service, path=""):
        home = service.link.split("?")[0]
        contexts.append(context := browser.new_context(base_url=home, viewport={"width": 1280, "height": 800}))
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", note_message)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("request", lambda request: request.url.startswith((home, "data:")) or faults.append(request.url))
        context.on("response", lambda response: response.status == 500 and faults.append(response.url))
        page = context.new_page()
        page.goto(f"?token={TOKEN}")
        if path:
            page.goto(path)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert faults == []
