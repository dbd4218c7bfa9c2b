// Downloads. An answer is a part that says what was made, followed by the file itself.

import { errorHtml, on, onSubmit, post } from "./frame.js";

onSubmit("form", async (form) => {
  const made = form.querySelector(".made");
  const before = made.querySelector("a[download]");
  if (before) URL.revokeObjectURL(before.href);
  made.replaceChildren();
  made.setAttribute("aria-busy", "true");
  try {
    const response = await post("workbench/download", form);
    const [whole, start] = [await response.blob(), Number(response.headers.get("rulewright-summary-bytes"))];
    made.innerHTML = await whole.slice(0, start).text();
    const link = made.querySelector("a[download]");
    link.href = URL.createObjectURL(whole.slice(start, undefined, "application/octet-stream"));
    link.click();
  } catch (error) {
    made.innerHTML = errorHtml(error);
  }
  made.removeAttribute("aria-busy");
});

on("change", "[name=ending]", (select) => {
  for (const extra of select.form.querySelectorAll("[data-for]")) extra.hidden = extra.dataset.for !== select.value;
});
