// The draft: {text, base, learned}. It is kept in the browser, so it outlives the page and the server.

const KEY = `rulewright:${document.body.dataset.key}`;
const CHANGED = "draftchange";
let unstored; // A draft for which the browser had no room.

export function draft() {
  if (!("editable" in document.body.dataset)) return null;
  return unstored ?? JSON.parse(localStorage.getItem(KEY));
}

export function keep(next) {
  unstored = undefined;
  const trouble = document.getElementById("trouble");
  trouble.textContent = "";
  try {
    if (next && (next.text !== next.base || next.learned)) localStorage.setItem(KEY, JSON.stringify(next));
    else localStorage.removeItem(KEY);
  } catch {
    unstored = next;
    trouble.textContent = "The browser has no room for this draft. Copy its text somewhere before you leave this page.";
  }
  dispatchEvent(new Event(CHANGED));
}

// The draft, or else a new one of the saved rules that this page was made from.
export function draftOrSaved() {
  const saved = JSON.parse(document.getElementById("saved").textContent);
  return draft() ?? { text: saved, base: saved, learned: "" };
}

export function fieldsOf(rules) {
  return rules ? { draft: rules.text, base: rules.base, learned: rules.learned } : {};
}

export function onChangeHere(listener) {
  addEventListener(CHANGED, listener);
}

// In another tab, or while this page was waiting in the browser's history.
export function onChangeElsewhere(listener) {
  addEventListener("storage", (event) => (event.key === KEY || event.key === null) && listener());
  addEventListener("pageshow", (event) => event.persisted && listener());
}

// What was typed in a form lasts as long as the tab does.
export function remembered(name) {
  return JSON.parse(sessionStorage.getItem(`${KEY}:${name}`));
}

export function remember(name, value) {
  sessionStorage.setItem(`${KEY}:${name}`, JSON.stringify(value));
}

addEventListener("beforeunload", (event) => unstored && event.preventDefault());
