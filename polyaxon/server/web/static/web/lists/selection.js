// Selecting rows, and what is then done to all of them.
import { listIn } from "../actions.js";
import { api } from "../api.js";
import { previewDeletion } from "../deletion.js";
import { confirmed, counted, toast } from "../dom.js";
import { refresh } from "../live.js";

const ACTIONS = {
  stop: { done: "Asked to stop", ask: async (ids) => ({ question: `Stop ${experiments(ids.length)}?` }), call: stop },
  delete: { done: "Deleted", ask: previewDeletion, call: remove },
  archive: { done: "Archived", call: (route) => api("PATCH", route, { archived: true }) },
  unarchive: { done: "Unarchived", call: (route) => api("PATCH", route, { archived: false }) },
  tag: { done: "Tagged", call: (route, tags) => api("PATCH", route, { add_tags: tags }) },
  untag: { done: "Took the tags off", call: (route, tags) => api("PATCH", route, { remove_tags: tags }) },
};

const bar = document.getElementById("bulk");
const hint = document.getElementById("selected")?.textContent;
const boxes = () => [...document.querySelectorAll("#runs tbody [type=checkbox]")];
const selected = () => boxes().filter((box) => box.checked).map((box) => box.value);
const experiments = (count) => counted(count, "experiment");
let anchor;

/** The API takes a stop of a finished run without complaint, so that a request can be repeated. */
async function stop(route) {
  const { status, finished_at } = await api("POST", `${route}stop/`);
  if (finished_at) throw new Error(`It has already ended (${status}).`);
}

/** A selected trial may have gone with its group already. */
async function remove(route) {
  await api("DELETE", route).catch((error) => {
    if (error.status !== 404) throw error;
  });
}

function show() {
  const ids = selected();
  const all = document.getElementById("select-all") ?? {};
  all.checked = ids.length > 0 && ids.length === boxes().length;
  all.indeterminate = ids.length > 0 && !all.checked;
  document.getElementById("selected").textContent = ids.length ? `${ids.length} selected` : hint;
  document.getElementById("compare").href = `/compare/?ids=${ids}`;
  bar.querySelector("[data-tensorboard]")?.setAttribute("data-tensorboard", ids);
  bar.querySelector("[data-moves]")?.setAttribute("data-moves", ids);
  bar.querySelector("span.row").hidden = !ids.length;
}

function onClick({ target, shiftKey }) {
  if (target.type !== "checkbox") return;
  const all = boxes();
  const ends = [all.indexOf(target), all.indexOf(shiftKey && all.includes(anchor) ? anchor : target)];
  const range = target.id === "select-all" ? all : all.slice(Math.min(...ends), Math.max(...ends) + 1);
  range.forEach((box) => (box.checked = target.checked));
  anchor = target;
  show();
}

/** One that is refused keeps no other from its turn. */
async function apply({ ask, call, done }, verb, ...more) {
  const ids = selected();
  const asked = await ask?.(ids).catch((error) => void toast(error.message, "bad"));
  if (ask && !(asked && (await confirmed(asked.question, verb)))) return;
  const refusals = [];
  for (const id of ids) await call(`experiments/${id}/`, ...more).catch((error) => refusals.push(`#${id}: ${error.message}`));
  const some = (!refusals.length && asked?.summary) || experiments(ids.length - refusals.length);
  if (refusals.length < ids.length) toast(`${done} ${some}.`);
  if (refusals.length) toast([`${experiments(refusals.length)} stayed unchanged.`, ...refusals.slice(0, 5)].join("\n"), "bad");
  await refresh();
}

if (bar) {
  document.getElementById("runs").addEventListener("click", onClick);
  document.addEventListener("refreshed", show);
  addEventListener("pageshow", show); // the way back brings the ticks back too
  bar.addEventListener("click", ({ target }) => target.dataset.bulk && apply(ACTIONS[target.dataset.bulk], target.textContent));
  document.querySelector("#tagging form").addEventListener("submit", ({ target, submitter }) => {
    apply(ACTIONS[submitter.value], "", listIn(target.tags.value));
  });
}
