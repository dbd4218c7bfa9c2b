// Trying one record, with the saved rules or with the draft.

import { draft, fieldsOf, onChangeElsewhere, remember, remembered } from "./draft.js";
import { byId, fill, on, onSubmit } from "./frame.js";

const PREFIX = "value:";
const [form, result, which] = ["record", "result", "which-rules"].map(byId);
const prompt = result.innerHTML;

const inputs = () => [...form.elements].filter((input) => input.name.startsWith(PREFIX));
const nameOf = (input) => input.name.slice(PREFIX.length);
const rules = () => fieldsOf(which.querySelector(":checked").value === "draft" ? draft() : null);

function rememberForm() {
  remember("record", { ...remembered("record"), ...Object.fromEntries(inputs().map((x) => [nameOf(x), x.value])) });
}

function put(record) {
  for (const input of inputs().filter((each) => Object.hasOwn(record, nameOf(each)))) {
    const value = record[nameOf(input)] ?? "";
    const text = Array.isArray(value) ? value.join("\n") : String(value);
    input.value = text;
    if (input.value === text) continue;
    // A value that the field would drop, such as one outside its list, must still reach the rules as it is.
    if (input.matches("select")) input.add(new Option(text, text));
    else input.type = "text";
    input.value = text;
  }
}

async function decide() {
  rememberForm();
  if ((await fill(result, form.action, form, rules())) === null) return;
  result.classList.remove("stale");
  const problems = JSON.parse(result.querySelector("[data-problems]")?.dataset.problems ?? "{}");
  for (const input of inputs()) {
    const problem = Object.hasOwn(problems, nameOf(input)) ? problems[nameOf(input)] : "";
    input.setAttribute("aria-invalid", Boolean(problem));
    input.closest(".field").querySelector(".fault").textContent = problem;
  }
  if (byId("goal")?.elements.goal.value) plan();
}

function plan() {
  fill(byId("plans"), byId("goal").action, form, { ...rules(), goal: byId("goal").elements.goal.value });
}

async function load(withFields) {
  which.hidden = !draft();
  result.innerHTML = prompt;
  if (withFields) await fill(byId("fields"), "workbench/fields", null, rules());
  put(remembered("record") ?? {});
  if (inputs().some((input) => input.value)) decide();
}

onSubmit("#record", async () => {
  await decide();
  if (result.getBoundingClientRect().top > form.getBoundingClientRect().bottom) result.scrollIntoView();
});
onSubmit("#goal", plan);
on("input", "#record", () => {
  rememberForm();
  result.classList.add("stale"); // It is of the record as it was.
});
on("reset", "#record", () => {
  remember("record", null);
  result.innerHTML = prompt;
});
on("click", "[data-goal]", (button) => {
  byId("goal").elements.goal.value = button.dataset.goal;
  plan();
});
on("click", "[data-apply]", (button) => {
  put(JSON.parse(button.dataset.apply));
  form.querySelector("button").focus();
  decide();
});
on("change", "#which-rules", () => load(true));
onChangeElsewhere(() => load(true));

if (remembered("rules to try") === "saved") which.querySelector("[value=saved]").checked = true;
remember("rules to try", null);
load(Boolean(rules().draft));
