// A <select data-asks="metric"> puts its choice into the URL, for the server to answer. data-resets drops another.
import { remember } from "../dom.js";
import { refresh } from "../live.js";

document.addEventListener("change", ({ target }) => {
  const { asks, resets } = target.dataset;
  if (!asks) return;
  remember({ [asks]: target.value, ...(resets && { [resets]: "" }) });
  refresh();
});

// Once the user has chosen, a select no longer follows its options' `selected`.
document.addEventListener("refreshed", () => {
  for (const select of document.querySelectorAll("select[data-asks]:not(:focus)")) select.value = select.querySelector("[selected]")?.value;
});
