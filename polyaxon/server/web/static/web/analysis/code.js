// Shows how a compared run's code differs from the first's. It is fetched when opened, since snapshots may be large.
import { api } from "../api.js";
import { element } from "../dom.js";

const KINDS = { "+": "added", "-": "removed", "@": "hunk" };

function patch(text) {
  const lines = text.slice(0, -1).split("\n");
  return element("pre", { className: "patch", tabIndex: 0 }, ...lines.map((line) => element("span", { className: KINDS[line[0]] ?? "" }, line)));
}

function file({ path, change, patch: text, note }) {
  const heading = element("h3", {}, element("code", {}, path), " ", element("span", { className: "muted" }, note ? `${change}; ${note}` : change));
  return element("div", { className: "file" }, heading, text ? patch(text) : "");
}

async function load(details) {
  const place = details.lastElementChild;
  const say = (text) => element("p", { className: "muted" }, text);
  place.replaceChildren(say("Comparing…"));
  try {
    const { code } = await api("GET", details.dataset.diff);
    const more = code.count - code.files.length;
    const rest = more ? `${more.toLocaleString("en")} more of the files differ.` : code.count ? "" : "The files are the same.";
    place.replaceChildren(...code.files.map(file), rest && say(rest));
  } catch (error) {
    place.replaceChildren(element("p", { className: "notice bad" }, error.message));
  }
}

for (const details of document.querySelectorAll("[data-diff]")) {
  details.addEventListener("toggle", () => details.open && load(details));
}
