// Starts a notebook from the form's fields.
import { remember, toast } from "../dom.js";
import { checkUnit } from "../fields.js";
import { refresh } from "../live.js";
import { forgetSubmission, submitOnce } from "./submitting.js";

const form = document.getElementById("start");
const alert = form.querySelector("[role=alert]");
const LABELS = { image: "Image", cpu: "CPU", memory: "Memory", gpu: "GPUs", idle_timeout: "Idle timeout" };

form.elements.project.addEventListener("change", ({ target }) => remember({ project: target.value }));

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const given = Object.fromEntries([...new FormData(form)].map(([name, text]) => [name, text.trim()]));
  try {
    form.querySelectorAll("[data-units]").forEach(checkUnit);
    const body = { content: fileFor(given), file_names: ["notebook.yaml"], name: given.run_name || null };
    const { id } = await submitOnce(given.project, body);
    forgetSubmission();
    alert.replaceChildren();
    toast(`The notebook #${id} is starting.`);
    await refresh();
  } catch (error) {
    alert.textContent = error.problems?.map(inWords).join("\n") || error.message;
  }
});

function fileFor({ image, cpu, memory, gpu, idle_timeout: timeout }) {
  const resources = Object.entries({ cpu, memory, gpu: Number(gpu) && gpu }).filter(([, amount]) => amount);
  const lines = [
    "version: 1",
    "kind: notebook",
    image && `build:\n  image: ${JSON.stringify(image)}`,
    resources.length && "environment:\n  resources:",
    ...resources.map(([name, amount]) => `    ${name}: {requests: ${JSON.stringify(amount)}}`),
    timeout && `termination:\n  idle_timeout: ${JSON.stringify(timeout)}`,
  ];
  return `${lines.filter(Boolean).join("\n")}\n`;
}

/** The user sees fields and no file, so a problem is named after its field. */
function inWords({ path, message }) {
  const field = path?.split(".").find((key) => key in LABELS);
  return field ? `${LABELS[field]}: ${message}` : message;
}
