// Saves what the page's URL holds as a view: a list's settings, or all of a comparison's.
import { api } from "../api.js";
import { byId, confirmed, toast } from "../dom.js";

const facts = () => JSON.parse(byId("views-data").textContent);
const form = document.querySelector("#saving-view form");

function settings() {
  const { keys, chartKeys } = facts();
  const given = [...new URLSearchParams(location.search)].filter(([key, value]) => key !== "saved" && (value || key === "columns"));
  if (keys) return Object.fromEntries(given.filter(([key]) => [...keys, ...chartKeys].includes(key)));
  return { ...Object.fromEntries(given), ids: byId("add-runs").dataset.ids };
}

function body() {
  const { keys, chartKeys } = facts();
  const only = (names) => Object.fromEntries(Object.entries(settings()).filter(([key]) => names.includes(key)));
  return keys ? { tab: "", ...only(keys), charts: only(chartKeys) } : { comparison: settings() };
}

const replace = (name) => api("PUT", `${facts().route}${encodeURIComponent(name)}/`, body());

async function saveAs(name) {
  try {
    return await api("POST", facts().route, { name, ...body() });
  } catch (error) {
    if (!error.message.endsWith(" already.")) throw error;
    return (await confirmed(`There is a view “${name}” already. Replace it?`, "Replace")) && replace(name);
  }
}

function markEdits() {
  const [now, saved] = [settings(), facts().saved];
  if (!saved) return;
  const isEdited = Object.keys({ ...now, ...saved }).some((key) => now[key] !== saved[key]);
  byId("view-edited").textContent = isEdited ? "(edited)" : "";
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const view = await saveAs(form.elements.name.value.trim()).catch((error) => void (form.querySelector("[role=alert]").textContent = error.message));
  if (view) location.assign(view.path);
});
document.addEventListener("click", ({ target }) => {
  if (target.id === "replace-view") replace(target.value).then((view) => location.assign(view.path), (error) => toast(error.message, "bad"));
});
// The charts' controls change the URL without a new page.
for (const name of ["click", "change", "input", "refreshed"]) document.addEventListener(name, markEdits);
markEdits();
