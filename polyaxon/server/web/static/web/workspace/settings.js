// What a project's settings need beyond data-call.
import { toast } from "../dom.js";

// This runs before actions.js reads the body. An empty field lifts its limit.
document.getElementById("limits")?.addEventListener("submit", ({ target: form }) => {
  const quota = [...form.querySelectorAll("[data-limit]")].map((field) => [field.dataset.limit, field.value.trim() || null]);
  const cap = form.elements.cap.value;
  form.dataset.body = JSON.stringify({ quota: Object.fromEntries(quota), max_priority: cap === "" ? null : Number(cap) });
});

document.addEventListener("input", ({ target }) => {
  if (target.dataset.expects) document.getElementById("really").disabled = target.value !== target.dataset.expects;
});

document.addEventListener("answered", ({ target }) => {
  if (target.dataset.done) toast(target.dataset.done);
  if ("resets" in target.dataset) target.reset();
});
