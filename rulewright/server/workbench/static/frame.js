// What every page has: the draft's bar, and ways to ask the server for a part of the page.

import { draft, keep, onChangeElsewhere, onChangeHere, remember } from "./draft.js";

export const byId = (id) => document.getElementById(id);

// The server has refused. `html` says why.
export class Refusal extends Error {
  constructor(html) {
    super("refused");
    this.html = html;
  }
}

export function alertOf(message) {
  const alert = Object.assign(document.createElement("div"), { className: "alert", textContent: message });
  alert.setAttribute("role", "alert");
  return alert.outerHTML;
}

export function errorHtml(error) {
  return error.html ?? alertOf("The server did not answer. Your draft is safe. Is the service still running?");
}

// Send a form's fields, if there is a form, and these others.
export async function post(address, form, fields = {}, signal = undefined) {
  const body = new FormData(form ?? undefined);
  for (const [name, value] of Object.entries(fields)) body.set(name, value);
  const response = await fetch(address, { method: "POST", body, signal });
  if (response.ok) return response;
  const type = response.headers.get("content-type") ?? "";
  if (type.startsWith("text/html")) throw new Refusal(await response.text());
  const message = type.includes("json") ? (await response.json()).error : "The server failed. Its own output says why.";
  throw new Refusal(alertOf(message));
}

const latest = new WeakMap();

// Put a part, or its error, in the target. It gives whether it was a part, or null if a later request overtook it.
export async function fill(target, address, form, fields) {
  const turn = Symbol();
  latest.set(target, turn);
  target.setAttribute("aria-busy", "true");
  let html, worked = true;
  try {
    html = await (await post(address, form, fields)).text();
  } catch (error) {
    [html, worked] = [errorHtml(error), false];
  }
  if (latest.get(target) !== turn) return null;
  target.innerHTML = html; // The server's templates have escaped all that users wrote.
  target.removeAttribute("aria-busy");
  return worked;
}

// Listen on the whole document, as parts come and go.
export function on(type, selector, listener) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) listener(element, event);
  });
}

export function onSubmit(selector, listener) {
  on("submit", selector, (form, event) => {
    event.preventDefault();
    listener(form);
  });
}

function showBar() {
  if (byId("draft-bar")) byId("draft-bar").hidden = !draft();
}

on("click", "#discard", () => {
  if (!confirm("Discard your draft? Its edits will be lost.")) return;
  keep(null);
  location.reload();
});

on("click", "[data-try]", (button) => {
  remember("record", JSON.parse(button.dataset.try));
  remember("rules to try", button.dataset.rules);
  location.assign("try");
});

onChangeHere(showBar);
onChangeElsewhere(showBar);
showBar();
