// Learning: the table goes to the server once for its columns, and once more to be learned from.

import { draft, keep, onChangeElsewhere } from "./draft.js";
import { alertOf, byId, errorHtml, fill, on, onSubmit, post, Refusal } from "./frame.js";

const [form, stages, learned] = ["learn", "stages", "learned"].map(byId);
const STAGES_SHOWN = 6;
let running = null;

function showForm() {
  byId("has-draft").hidden = !draft() || learned.hasChildNodes();
  form.hidden = Boolean(draft() || running);
  byId("progress").hidden = !running;
}

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

async function learn(signal) {
  for await (const line of linesOf(await post("workbench/learn", form, {}, signal))) {
    if (line.error) throw new Refusal(alertOf(line.error));
    if (line.draft) return line;
    stages.append(Object.assign(document.createElement("li"), { textContent: line.stage }));
    if (stages.children.length > STAGES_SHOWN) stages.firstChild.remove();
  }
  throw new Error("The answer ended early.");
}

on("change", "#source", () => {
  learned.replaceChildren();
  if (form.elements.table.files.length) fill(byId("columns"), "workbench/columns", form);
  else byId("columns").replaceChildren();
});

onSubmit("#learn", async () => {
  if (!form.elements.target) return;
  running = new AbortController();
  const started = Date.now();
  const clock = setInterval(() => (byId("elapsed").textContent = `${Math.round((Date.now() - started) / 1000)} s`), 500);
  stages.replaceChildren();
  learned.replaceChildren();
  showForm();
  byId("stop").focus();
  try {
    const result = await learn(running.signal);
    if (!draft() || confirm("You began another draft meanwhile. Replace it with the learned rules?")) {
      learned.innerHTML = result.html;
      keep(result.draft);
    }
  } catch (error) {
    if (!running.signal.aborted) learned.innerHTML = errorHtml(error);
  }
  clearInterval(clock);
  running = null;
  showForm();
  learned.focus({ preventScroll: Boolean(draft()) });
});

on("click", "#stop", () => running?.abort());
addEventListener("beforeunload", (event) => running && event.preventDefault());
onChangeElsewhere(showForm);
showForm();
