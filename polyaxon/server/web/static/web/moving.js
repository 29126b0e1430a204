// A button with data-moves="7,8" asks for a project, and moves those experiments to it.
import { api } from "./api.js";
import { toast } from "./dom.js";
import { refresh } from "./live.js";

const dialog = document.getElementById("moving");
const form = dialog.querySelector("form");
const alert = form.querySelector("[role=alert]");
let ids = [];

async function destinations() {
  const names = [];
  for (let route = "projects/?limit=1000"; route; ) {
    const { results, next } = await api("GET", route);
    names.push(...results.filter(({ role, deleting }) => role !== "viewer" && !deleting).map(({ name }) => name));
    route = next;
  }
  return names.filter((name) => name !== dialog.dataset.from).sort();
}

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset.moves) return;
  ids = target.dataset.moves.split(",").map(Number);
  try {
    const names = await destinations();
    if (!names.length) throw new Error("You are a member of no other project.");
    form.project.replaceChildren(...names.map((name) => new Option(name)));
    alert.replaceChildren();
    dialog.showModal();
  } catch (error) {
    toast(error.message, "bad");
  }
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    const { summary, notes } = await api("POST", "experiments/move/", { ids, project: form.project.value });
    dialog.close();
    if (document.getElementById("heading")?.querySelector("[data-moves]")) return location.reload();
    toast([summary, ...notes].join("\n"));
    await refresh();
  } catch (error) {
    alert.textContent = error.message;
  }
});
