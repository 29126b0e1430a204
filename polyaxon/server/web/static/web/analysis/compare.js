// Adds and removes runs, and keeps the rest of the view as it is.
import { recalled, remember } from "../dom.js";
import { swatch } from "./plotting.js";

const [form, showAll] = ["add-runs", "show-all"].map((id) => document.getElementById(id));
const ids = form.dataset.ids.split(",").filter(Boolean);

function compare(wanted) {
  const url = new URL(location);
  url.searchParams.set("ids", wanted.join(","));
  location.assign(url.href.replaceAll("%2C", ","));
}

const paint = (root) => root.querySelectorAll("[data-series]").forEach((mark) => swatch(Number(mark.dataset.series), mark));

form.addEventListener("submit", (event) => {
  event.preventDefault();
  compare([...ids, form.elements.ids.value.trim()]);
});
document.addEventListener("click", ({ target }) => {
  if (target.dataset.removes) compare(ids.filter((id) => id !== target.dataset.removes));
});
document.addEventListener("fetched", ({ detail }) => paint(detail));
paint(document);

if (showAll && !showAll.disabled) {
  showAll.checked = recalled("all") === "1";
  showAll.addEventListener("change", () => remember({ all: showAll.checked && "1" }));
}
