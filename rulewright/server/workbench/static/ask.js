// Asking, and opening the proof of an answer.

import { remember, remembered } from "./draft.js";
import { byId, fill, on, onSubmit } from "./frame.js";

const form = byId("ask");
const { query, language } = form.elements;
const examples = [...language].map((radio) => radio.dataset.example);

const rememberForm = () => remember("question", { query: query.value, language: language.value });

function ask() {
  rememberForm();
  fill(byId("answers"), form.action, form);
}

onSubmit("#ask", ask);
on("input", "[name=query]", rememberForm);
on("keydown", "[name=query]", (_, event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && ask());
on("change", "[name=language]", (radio) => {
  if (!query.value.trim() || examples.includes(query.value)) query.value = radio.dataset.example;
});
on("click", "[data-query]", (button) => {
  [query.value, language.value] = [button.dataset.query, "rules"];
  ask();
});

on("click", "[data-answer]", (button) => {
  const asked = button.closest("tr, header");
  const isOpen = button.getAttribute("aria-expanded") === "true";
  button.setAttribute("aria-expanded", !isOpen);
  if (isOpen) return asked.nextElementSibling.remove();
  const holder = document.createElement(asked.cells ? "tr" : "div");
  const target = asked.cells ? Object.assign(holder.insertCell(), { colSpan: asked.cells.length }) : holder;
  target.className = "why";
  asked.after(holder);
  const fields = { query: button.closest("[data-asked]").dataset.asked, answer: button.dataset.answer };
  fill(target, "workbench/proof", null, fields);
});

const before = remembered("question");
[query.value, language.value] = before ? [before.query, before.language] : [examples[0], "rules"];
if (before && performance.getEntriesByType("navigation")[0]?.type === "back_forward") ask();
