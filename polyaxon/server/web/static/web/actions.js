// A button or a form with data-call="POST experiments/7/stop/" calls the API.
//   data-body     JSON, to which a form adds its fields, as fields.js reads them
//   data-confirm  a question to ask first
//   data-deletes  an experiment's id: the question is then what would go with it
//   data-go       where to go then, with the answer's fields for {names}; without it the page is refreshed
// The answer also goes out as an `answered` event. A form's error goes into its role="alert", if it has one.
import { api } from "./api.js";
import { previewDeletion } from "./deletion.js";
import { confirmed, toast } from "./dom.js";
import { bodyOf, markSaved } from "./fields.js";
import { refresh } from "./live.js";

export { listIn } from "./fields.js";

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.call || event.submitter?.formMethod === "dialog") return;
  event.preventDefault();
  perform(event.target, event.submitter);
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.call) perform(button, button);
  if (button?.dataset.opens) open(document.getElementById(button.dataset.opens));
  if (button?.hasAttribute("data-closes")) button.closest("dialog").close();
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(target) || button) menu.open = false;
  }
});

let busy = new WeakSet();

addEventListener("pageshow", ({ persisted }) => persisted && (busy = new WeakSet()));

function open(dialog) {
  dialog.querySelector("form[data-edits]")?.reset();
  dialog.showModal();
}

async function perform(source, button) {
  const { call, body, confirm, deletes, go } = source.dataset;
  if (busy.has(source)) return;
  const [method, route] = call.split(" ");
  const alert = source.querySelector("[role=alert]");
  busy.add(source);
  try {
    const question = deletes ? (await previewDeletion([deletes])).question : confirm;
    if (question && !(await confirmed(question, button.textContent.trim()))) return busy.delete(source);
    const answer = await api(method, route, { ...JSON.parse(body ?? "{}"), ...bodyOf(source) });
    if ("edits" in source.dataset) markSaved(source);
    alert?.replaceChildren();
    source.closest("dialog")?.close();
    source.dispatchEvent(new CustomEvent("answered", { bubbles: true, detail: answer }));
    if (go) document.body.dataset.leaving = "true"; // or live.js would reload a page whose subject was just deleted
    // It stays busy until the next page is there.
    if (go) return location.assign(go.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(answer[name])));
    await refresh();
  } catch (error) {
    if (alert) alert.textContent = error.message;
    else toast(error.message, "bad");
  }
  busy.delete(source);
}
