// What a project's settings need beyond data-call.
import { toast } from "../dom.js";

document.addEventListener("input", ({ target }) => {
  if (target.dataset.expects) document.getElementById("really").disabled = target.value !== target.dataset.expects;
});

document.addEventListener("answered", ({ target }) => {
  if (target.dataset.done) toast(target.dataset.done);
  if ("resets" in target.dataset) target.reset();
});
