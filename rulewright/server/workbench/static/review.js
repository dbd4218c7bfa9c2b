// Reviewing a draft or a stored version, and saving it.

import { draft, fieldsOf, keep, onChangeElsewhere, remember, remembered } from "./draft.js";
import { byId, errorHtml, fill, on, onSubmit, post } from "./frame.js";

const isDraft = "ofDraft" in byId("review").dataset;
const reviewed = isDraft ? draft() : null; // Only what this page has shown is ever saved.
const comment = byId("save")?.elements.comment;

const ask = (form, more) => fill(byId(form.dataset.into), form.action, form, { ...fieldsOf(reviewed), ...more });

onSubmit("[data-into]", ask);
on("click", "[data-longer]", (button) => {
  ask(document.querySelector(`[data-into=${button.dataset.longer}]`), { longer: "yes" });
});

onSubmit("#save", async (form) => {
  const button = form.querySelector("button");
  button.disabled = true;
  try {
    await post(form.action, form, fieldsOf(reviewed));
    if (isDraft) {
      if (draft()?.text === reviewed.text) keep(null);
      remember("comment", "");
    }
    location.assign("versions");
  } catch (error) {
    byId("not-saved").innerHTML = errorHtml(error);
    button.disabled = false;
  }
});

on("click", "[data-join]", async (button) => {
  try {
    const joined = await (await post("workbench/join", null, fieldsOf(reviewed))).json();
    keep({ ...reviewed, text: joined.text, base: joined.base });
    const clash = joined.text.split("\n").findIndex((line) => line.startsWith("<<<<<<<"));
    if (joined.clashes) location.assign(`text#line-${clash + 1}`);
    else location.reload();
  } catch (error) {
    button.insertAdjacentHTML("afterend", errorHtml(error));
  }
});

if (isDraft) {
  byId("no-draft").hidden = Boolean(reviewed);
  byId("review").hidden = !reviewed;
  onChangeElsewhere(() => location.reload());
  comment.value = remembered("comment") ?? "";
  comment.addEventListener("input", () => remember("comment", comment.value));
}
if (reviewed || !isDraft) document.querySelectorAll("[data-at-once]").forEach((form) => ask(form));
