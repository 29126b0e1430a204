// Submits an experiment once, however often its button is pressed.
import { api } from "../api.js";

const freshKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
let last = {};

// Coming back to the page means to submit anew.
addEventListener("pageshow", ({ persisted }) => persisted && (last = {}));

/** The same submission keeps its Idempotency-Key, so a retry after a lost answer makes no second run. */
export function submitOnce(project, body) {
  const what = JSON.stringify([project, body]);
  if (what !== last.what) last = { what, key: freshKey() };
  return api("POST", `projects/${encodeURIComponent(project)}/experiments/`, body, { "Idempotency-Key": last.key });
}

export const forgetSubmission = () => (last = {});
