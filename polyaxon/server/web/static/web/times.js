// Shows each <time> as a time ago, with the reader's own local time as its title. data-exact shows that one instead.
// Within data-ahead, a time that is seconds away is yet to come; elsewhere it is put down to the clocks.

const STEPS = [["d", 86400], ["h", 3600], ["min", 60]];
const A_MONTH = 30 * 86400;

function rewrite(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    const date = new Date(time.dateTime);
    time.title = date.toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
    const text = "exact" in time.dataset ? time.title : ago(date, time.closest("[data-ahead]"));
    if (time.textContent !== text) time.textContent = text;
  }
}

function ago(date, isAhead) {
  const seconds = (Date.now() - date) / 1000;
  if (Math.abs(seconds) > A_MONTH) return date.toLocaleDateString([], { dateStyle: "medium" });
  const [unit, size] = STEPS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  if (!unit) return isAhead && seconds < 0 ? "within a minute" : "just now";
  const span = `${Math.floor(Math.abs(seconds) / size)} ${unit}`;
  return seconds < 0 ? `in ${span}` : `${span} ago`;
}

rewrite(document);
setInterval(() => rewrite(document), 30_000);
document.addEventListener("fetched", ({ detail }) => rewrite(detail));
