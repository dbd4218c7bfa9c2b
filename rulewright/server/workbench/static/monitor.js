// The monitor, which may have the draft as its challenger.

import { draft, fieldsOf } from "./draft.js";
import { byId, fill, on, onSubmit } from "./frame.js";

const form = byId("monitor");

function show() {
  fill(byId("periods"), form.action, form, fieldsOf(form.elements.challenge.checked ? draft() : null));
}

onSubmit("#monitor", show);
on("change", "[name=period], [name=since], [name=challenge]", show);
byId("challenge").hidden = !draft();
show();
