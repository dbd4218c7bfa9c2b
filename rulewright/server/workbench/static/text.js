// Editing the rule text. Each keystroke is kept in the draft, and a pause has the server check it.

import { draft, draftOrSaved, fieldsOf, keep, onChangeElsewhere } from "./draft.js";
import { byId, fill, on } from "./frame.js";

const PAUSE_MS = 400;
const [text, numbers, mark, parsed] = ["text", "line-numbers", "fault-line", "parsed"].map(byId);
let rules, timer, fault;

function layOut() {
  const count = text.value.split("\n").length;
  if (numbers.dataset.count !== String(count)) {
    numbers.dataset.count = count;
    numbers.textContent = Array.from({ length: count }, (_, at) => at + 1).join("\n");
  }
  text.parentElement.style.setProperty("--scrolled", `${text.scrollTop}px`);
}

async function check() {
  if ((await fill(parsed, "workbench/parse", null, fieldsOf(rules))) === null) return;
  fault = parsed.querySelector("[data-line]")?.dataset;
  mark.hidden = byId("go-to-fault").hidden = !fault;
  text.setAttribute("aria-invalid", Boolean(parsed.querySelector(".alert")));
  if (fault) mark.style.setProperty("--fault-at", fault.line);
}

function goTo(line, column = 1) {
  const before = text.value.split("\n").slice(0, line - 1);
  const at = before.reduce((length, each) => length + each.length + 1, column - 1);
  text.focus();
  text.setSelectionRange(at, at);
  text.scrollTop = (line - 1) * parseFloat(getComputedStyle(text).lineHeight) - text.clientHeight / 3;
}

function load() {
  rules = draftOrSaved();
  text.value = rules.text;
  layOut();
  check();
}

text.addEventListener("input", () => {
  keep((rules = { ...rules, text: text.value }));
  layOut();
  clearTimeout(timer);
  timer = setTimeout(check, PAUSE_MS);
});
text.addEventListener("scroll", layOut);
on("click", "#go-to-fault", () => goTo(Number(fault.line), Number(fault.column)));
onChangeElsewhere(() => (draft() ? load() : location.reload()));

load();
const wanted = location.hash.match(/^#line-(\d+)$/);
if (wanted) goTo(Number(wanted[1]));
