// Editing cells. The server makes each edit to the draft's text, and sends back the text and the tables.

import { draft, draftOrSaved, fieldsOf, keep, onChangeElsewhere } from "./draft.js";
import { byId, errorHtml, fill, on, onSubmit, post } from "./frame.js";

const tables = byId("tables");
const view = { ...Object.fromEntries(new URLSearchParams(location.search)), added_columns: "" };
const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const undoable = [];
let shown; // The rules that the tables show. Row numbers mean nothing in any others.
let editor = null;
let sending = null;

const cellsOf = (row) => [...row.querySelectorAll("[data-field]")];

function addressOf(cell) {
  const { field, column = "" } = cell.dataset;
  return { statement: cell.closest("table").dataset.statement, row: cell.closest("tr").dataset.row, field, column };
}

function cellAt(address) {
  const [statement, row] = [CSS.escape(address.statement), address.row];
  const cells = [...tables.querySelectorAll(`[data-statement="${statement}"] [data-row="${row}"] [data-field]`)];
  return cells.find(({ dataset }) => dataset.field === address.field && (dataset.column ?? "") === address.column);
}

// Each table is one stop for the Tab key, and arrows move within it.
function giveTabStops() {
  for (const table of tables.querySelectorAll("table")) table.querySelector("[data-field]")?.setAttribute("tabindex", 0);
}

on("focusin", "[data-field]", (cell) => {
  cell.closest("table").querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
  cell.tabIndex = 0;
});

function neighbour(cell, [down, across]) {
  const row = cell.closest("tr");
  if (across) return cellsOf(row)[cellsOf(row).indexOf(cell) + across];
  const next = down > 0 ? row.nextElementSibling : row.previousElementSibling;
  if (!next) return undefined;
  return cellAt({ ...addressOf(cell), row: next.dataset.row }) ?? cellsOf(next)[0] ?? undefined;
}

async function refresh() {
  shown = draftOrSaved();
  editor = null;
  if (await fill(tables, "workbench/tables", null, { ...view, ...fieldsOf(shown) })) return giveTabStops();
  const line = tables.querySelector(".alert")?.dataset.line;
  if (!line) return;
  const link = { href: `text#line-${line}`, className: "button primary", textContent: "Mend it in the text" };
  tables.append(Object.assign(document.createElement("a"), link));
}

function showFault(cell, html) {
  clearFault();
  const row = Object.assign(document.createElement("tr"), { id: "fault" });
  Object.assign(row.insertCell(), { colSpan: cell.closest("tr").cells.length, innerHTML: html });
  cell.closest("tr").after(row);
}

function clearFault() {
  byId("fault")?.remove();
}

// It gives whether the edit was made.
function send(cell, text) {
  const address = addressOf(cell);
  const headings = [...cell.closest("table").querySelectorAll("[data-heading]")].map((th) => th.dataset.heading);
  const fields = { ...view, ...fieldsOf(shown), ...address, text, columns: headings.join("\n") };
  const attempt = async () => {
    cell.setAttribute("aria-busy", "true");
    try {
      const edited = await (await post("workbench/edit", null, fields)).json();
      if (draftOrSaved().text !== shown.text) return refresh(); // Another tab got in first.
      undoable.push(shown);
      keep((shown = { ...shown, text: edited.text }));
      // A column stays while this page is open, even when its last test has gone.
      if (address.column) view.added_columns += `${address.statement}\t${address.column}\n`;
      replaceTables(edited.html);
      return true;
    } catch (error) {
      cell.removeAttribute("aria-busy");
      showFault(cell, errorHtml(error));
      return false;
    } finally {
      sending = null;
    }
  };
  return (sending = attempt());
}

function replaceTables(html) {
  const scrolled = [...tables.querySelectorAll(".scrolls")].map((box) => [box.scrollLeft, box.scrollTop]);
  editor = null;
  tables.innerHTML = html;
  tables.querySelectorAll(".scrolls").forEach((box, at) => box.scrollTo(...(scrolled[at] ?? [0, 0])));
  giveTabStops();
}

function open(cell, text = cell.dataset.text) {
  editor = Object.assign(document.createElement("input"), { value: text, spellcheck: false, className: "cell-editor" });
  editor.setAttribute("aria-label", `Edit ${cell.dataset.column ?? cell.dataset.field}`);
  cell.append(editor);
  editor.focus();
  if (text === cell.dataset.text) editor.select();
}

function close() {
  const closing = editor;
  editor = null;
  closing.remove();
  clearFault();
}

// End the edit that is under way, if any. It gives whether there is none left, as one with an error stays open.
async function finish() {
  if (sending) return sending;
  if (!editor) return true;
  const input = editor, cell = input.parentElement;
  if (input.value === cell.dataset.text) {
    close();
    return true;
  }
  input.readOnly = true;
  if (await send(cell, input.value)) return true;
  input.readOnly = false;
  input.setAttribute("aria-invalid", "true");
  input.focus();
  return false;
}

async function act(button) {
  const address = addressOf(button);
  if (!(await send(button, ""))) return;
  const moved = { up: -1, down: 1 }[address.field] ?? 0;
  (cellAt({ ...address, row: Number(address.row) + moved }) ?? cellAt(address))?.focus();
}

on("click", "[data-field]", async (clicked) => {
  if (editor && clicked.contains(editor)) return;
  const address = addressOf(clicked);
  if (!(await finish())) return;
  const cell = cellAt(address);
  if (cell?.matches("button")) act(cell);
  else if (cell && !editor) open(cell);
});

on("keydown", ".cell-editor", async (input, event) => {
  const cell = input.parentElement;
  if (event.key === "Escape" && !sending) {
    close();
    cell.focus();
  } else if ((event.key === "Enter" && !event.isComposing) || event.key === "Tab") {
    event.preventDefault();
    const next = event.key === "Tab" && neighbour(cell, [0, event.shiftKey ? -1 : 1]);
    const address = addressOf(next || cell);
    if (await finish()) cellAt(address)?.focus();
  }
});

on("keydown", "[data-field]", (cell, event) => {
  if (event.target !== cell || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key in STEPS) neighbour(cell, STEPS[event.key])?.focus();
  else if (cell.matches("button") || editor || sending) return;
  else if (event.key === "Enter" || event.key === "F2") open(cell);
  else if (event.key === "Delete" || event.key === "Backspace") open(cell, "");
  else if (event.key.length === 1) open(cell, event.key);
  else return;
  event.preventDefault();
});

// A click anywhere else ends the edit. A link waits for it, so that leaving the page loses nothing.
document.addEventListener("click", async (event) => {
  if (!(editor || sending) || event.target.closest("[data-field], #fault, #discard")) return;
  const link = event.target.closest("a[href]");
  if (link) event.preventDefault();
  if ((await finish()) && link) location.assign(link.href);
});

addEventListener("beforeunload", (event) => {
  if (sending || (editor && editor.value !== editor.parentElement.dataset.text)) event.preventDefault();
});

document.addEventListener("keydown", async (event) => {
  const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z";
  if (!isUndo || sending || !undoable.length || event.target.matches("input")) return;
  const focused = event.target.matches("[data-field]") && addressOf(event.target);
  keep(undoable.pop());
  await refresh();
  if (focused) cellAt(focused)?.focus();
});

onSubmit(".add-column", async (form) => {
  const [statement, column] = [form.dataset.statement, form.elements.heading.value];
  if (!(await finish())) return;
  view.added_columns += `${statement}\t${column}\n`;
  await refresh();
  const cells = tables.querySelectorAll(`[data-statement="${CSS.escape(statement)}"] [data-field]`);
  [...cells].find(({ dataset }) => (column === "*" ? dataset.field === "other" : dataset.column === column))?.focus();
});

if (byId("saved")) {
  shown = draftOrSaved();
  if (draft()) {
    tables.replaceChildren(); // The saved rules must not be taken for the draft while it loads.
    refresh();
  }
  giveTabStops();
  onChangeElsewhere(() => {
    undoable.length = 0;
    if (draft()) refresh();
    else location.reload(); // It was saved or discarded, so this page's copy of the saved rules may be old.
  });
}
