// The page for a new experiment: checks the file as it is typed, and submits it.
import { api } from "../api.js";
import { byId, confirmed, remember } from "../dom.js";
import { listIn } from "../fields.js";
import { Draft } from "./draft.js";
import { Editor } from "./editor.js";
import { problemItem, summaryOf } from "./preview.js";
import { submitOnce } from "./submitting.js";

const PAUSE = 350;
const form = byId("new");
const fields = form.elements;
const carried = JSON.parse(byId("carried").textContent);
const [fileName] = carried.file_names;
const editor = new Editor(fields.content);
const draft = new Draft(form);
let timer;
let latest = 0;

form.addEventListener("input", ({ target }) => {
  if (target === fields.project) return chooseProject();
  draft.save();
  changed(PAUSE);
});

form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("submit").click();
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  clearTimeout(timer);
  latest++; // a check that is on its way must not hide what the submission finds
  byId("submit").disabled = true;
  try {
    const { id } = await submitOnce(fields.project.value, submission());
    draft.forget();
    location.assign(`/experiments/${id}/`);
  } catch (error) {
    showError(error, "not submitted");
    byId("problems").scrollIntoView({ block: "nearest" });
  } finally {
    byId("submit").disabled = false;
  }
});

byId("discard").addEventListener("click", async () => {
  if (!(await confirmed("Discard your changes to this file?", "Discard"))) return;
  draft.forget();
  draft.restore();
  changed(0);
});

draft.restore();
linkStarters();
changed(0);

function changed(pause) {
  byId("discard").hidden = !draft.exists;
  editor.draw();
  clearTimeout(timer);
  timer = setTimeout(check, pause, ++latest);
}

function chooseProject() {
  remember({ project: fields.project.value });
  linkStarters();
}

function linkStarters() {
  for (const link of byId("starters").children) {
    const query = new URLSearchParams(link.search);
    query.set("project", fields.project.value);
    link.search = query;
  }
}

async function check(turn) {
  try {
    const summary = await api("POST", "check/", submission());
    if (turn !== latest) return;
    byId("summary").replaceChildren(...summaryOf(summary));
    show(summary.warnings.map(asWarning), "valid", true);
  } catch (error) {
    if (turn === latest) showError(error, error.status && error.status !== 400 ? "not checked" : "not valid");
  }
}

function submission() {
  const { content, run_name: name, tags, priority } = fields;
  return {
    ...carried,
    content: content.value,
    param_texts: Object.fromEntries(fields.params.value.split("\n").filter((line) => line.trim()).map(asParam)),
    name: name.value.trim() || null,
    tags: listIn(tags.value),
    priority: priority.value === "" ? null : Number(priority.value),
  };
}

function asParam(line) {
  const [, name, text] = line.trim().match(/^([^=]+?)\s*=\s*(.*)$/) ?? [];
  if (!name) throw new Error(`Params: “${line.trim()}” is not a name with a value; write NAME=VALUE.`);
  return [name, text];
}

/** A warning comes as `FILE:LINE: text`. */
function asWarning(text) {
  const [, line, message] = (text.startsWith(fileName) && text.slice(fileName.length).match(/^(?::(\d+))?: (.*)$/s)) || [];
  return { line: Number(line), message: message ?? text.replace(/^-P: /, ""), kind: "warn" };
}

function showError({ problems, message }, verdict) {
  show((problems?.length ? problems : [{ message }]).map(asError), verdict, false);
}

/** A line of any other file is not one of the editor's. */
function asError({ file, line, path, message }) {
  if (file === fileName) return { line, path, message, kind: "bad" };
  const place = file && file !== "-P" && (line ? `${file}:${line}` : file);
  return { path: [place, path].filter(Boolean).join(": "), message, kind: "bad" };
}

function show(problems, verdict, isValid) {
  editor.mark(new Map(problems.map(({ line, kind }) => [line, kind])));
  byId("problems").replaceChildren(...problems.map((problem) => problemItem(problem, (line) => editor.jumpTo(line))));
  Object.assign(byId("verdict"), { textContent: verdict, className: `status ${isValid ? "succeeded" : "failed"}` });
  byId("summary").classList.toggle("stale", !isValid);
}
