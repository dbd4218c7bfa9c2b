"""Opening a page in headless Chromium, and finding what a reader would trip over."""

import shutil

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome", "chrome"))), None)
SCREEN = {"width": 1100, "height": 900}
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

FAULTS = """() => {
  const faults = [], slack = 0.5;
  for (const svg of document.querySelectorAll("svg")) {
    const name = svg.getAttribute("aria-label"), edge = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll("text")].map(text => [text.textContent, text.getBoundingClientRect()]);
    labels.forEach(([text, a], at) => {
      if (a.left < edge.left - slack || a.right > edge.right + slack) faults.push(`${name}: "${text}" is cut off`);
      if (a.top < edge.top - slack || a.bottom > edge.bottom + slack) faults.push(`${name}: "${text}" is cut off`);
      for (const [other, b] of labels.slice(0, at)) {
        const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
        const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
        if (across > slack && down > slack) faults.push(`${name}: "${text}" overlaps "${other}"`);
      }
    });
  }
  const page = document.body.getBoundingClientRect();
  for (const each of document.querySelectorAll("article > table, .tiles div, p, h1, h2, h3")) {
    if (each.getBoundingClientRect().right > page.right + slack || each.scrollWidth > each.clientWidth + 1)
      faults.push(`too wide: ${each.textContent.slice(0, 60)}`);
  }
  const ids = [...document.querySelectorAll("[id]")].map(each => each.id);
  if (new Set(ids).size < ids.length) faults.push(`repeated ids: ${ids.filter((id, at) => ids.indexOf(id) < at)}`);
  for (const link of document.querySelectorAll("a")) {
    if (!ids.includes(link.hash.slice(1))) faults.push(`dead link: ${link.hash}`);
  }
  return faults;
}"""


def visit(browser, path):
    """The open page, and its faults: console messages, requests, dialogs, and labels that overlap or are cut off."""
    page, faults = browser.new_page(viewport=SCREEN), []
    page.on("console", lambda message: faults.append(f"console: {message.text}"))
    page.on("pageerror", lambda error: faults.append(f"error: {error}"))
    page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(f"request: {request.url}"))
    page.goto(path.as_uri())
    faults += page.evaluate(FAULTS)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4, less the margins
    faults += [f"in print, {fault}" for fault in page.evaluate(FAULTS) if fault not in faults]
    page.emulate_media(media="screen")
    page.set_viewport_size(SCREEN)
    return page, faults
