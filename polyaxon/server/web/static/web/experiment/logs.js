// The logs tab. The URL says what is read: `job` and `attempt`; then the last `tail` lines, or all `from` a cursor (and
// up to the line `at`), or those that match `q`. `times` and `wrap` say how it is shown.
import { counted, element, recalled, remember } from "../dom.js";
import { feed } from "./feed.js";
import { MAX_CHARACTERS, MAX_LINES, Screen } from "./screen.js";
import { Terminal } from "./terminal.js";

const TAIL = 2000;
const HELPING = 5000; // lines that are added without asking, while the reader is not at the end
const FAR_BEHIND = 50_000;
const NOWHERE = { tail: "", from: "", at: "" };

const part = (name) => document.getElementById(`log-${name}`);
const [scroller, lines] = [part("screen"), part("lines")];
const jobs = [...part("job").options].slice(1).map(({ value }) => value);
const route = `experiments/${document.getElementById("logs").dataset.experiment}/logs/`;
const FILTERS = ["job", "attempt", "completion"];
const chosen = () => Object.fromEntries(FILTERS.filter(recalled).map((name) => [name, recalled(name)]));
const tail = () => Math.min(Math.max(parseInt(recalled("tail")) || TAIL, 1), MAX_LINES);

let reading;
let isFollowing;

class Reading {
  #stopper = new AbortController();
  #terminals = new Map();
  #query = recalled("q");
  #from = this.#query ? "0" : recalled("from");
  #sought = this.#query ? null : recalled("at");
  #pattern = this.#query && new RegExp(this.#query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
  #screen = new Screen(lines, jobs, this.#pattern);
  #unasked = { lines: 0, characters: 0 };
  #read = 0;
  #wholeLines = 0;
  #behind = 0;
  #hasCaughtUp = false;
  #lacksStart = Boolean(this.#from) && this.#from !== "0";
  /** Set while it waits for the reader. */
  goOn = null;

  get isAtTheTail() {
    return !this.#from && !this.goOn;
  }

  stop() {
    this.#stopper.abort();
    this.goOn?.();
  }

  async run() {
    const { signal } = this.#stopper;
    const start = this.#from ? { cursor: this.#from } : { tail: tail() };
    part("earlier").hidden = part("later").hidden = true;
    follow(!this.#from);
    say("Reading…");
    try {
      for await (const batch of feed(`${route}?${new URLSearchParams({ ...chosen(), ...start, follow: true })}`, signal)) {
        if (!signal.aborted && batch.entries?.length) await this.#leaveToGoOn();
        if (signal.aborted) return;
        if (batch.trouble) say(`${batch.trouble} Trying again…`, "bad");
        else this.#take(batch);
      }
    } catch (error) {
      if (!signal.aborted) say(error.message, "bad");
    }
  }

  /** Old lines make room for new ones, which must not happen under the eyes of one who reads them. */
  async #leaveToGoOn() {
    if (isFollowing || this.#sought) this.#unasked = { lines: 0, characters: 0 };
    if (this.#unasked.lines < HELPING && this.#unasked.characters < MAX_CHARACTERS / 4) return;
    part("later").hidden = false;
    say(`${this.#summary()} · more lines follow`);
    await new Promise((resolve) => (this.goOn = resolve));
    [this.goOn, this.#unasked, part("later").hidden] = [null, { lines: 0, characters: 0 }, true];
  }

  #take({ entries, page, cursor, isCaughtUp }) {
    const changed = new Set();
    for (const entry of entries) {
      const key = `${entry.attempt} ${entry.job}`;
      if (!this.#terminals.has(key)) this.#terminals.set(key, new Terminal());
      this.#terminals.get(key).write(entry, changed);
      if (!entry.continues) this.#wholeLines++;
    }
    for (const line of changed) this.#draw(line, cursor);
    this.#read += entries.length;
    this.#lacksStart ||= this.#screen.hasDropped || (!this.#from && !this.#hasCaughtUp && this.#read >= tail());
    this.#hasCaughtUp ||= isCaughtUp;
    this.#behind = isCaughtUp ? 0 : this.#behind + entries.length;
    part("earlier").hidden = !this.#lacksStart;
    part("more-earlier").hidden = Boolean(this.#from) || this.#screen.hasDropped || tail() >= MAX_LINES;
    say(`${this.#summary()} · ${!isCaughtUp ? "reading…" : page.status === "running" ? "live" : `${page.status}: ${page.message}`}`);
    if (isFollowing) scroller.scrollTop = scroller.scrollHeight;
    if (isFollowing && !this.#from && this.#behind > FAR_BEHIND) read();
  }

  #draw(line, cursor) {
    const isNew = !line.row;
    if (isNew && this.#pattern && line.text.search(this.#pattern) < 0) return;
    const row = this.#screen.show(line);
    if (!isNew) return;
    this.#unasked.lines++;
    this.#unasked.characters += line.text.length;
    if (this.#pattern) row.append(linkTo(line, cursor));
    if (this.#sought && line.time >= this.#sought.split(" ")[0] && (line.time > this.#sought || markOf(line) === this.#sought)) {
      this.#sought = null;
      row.classList.add("sought");
      requestAnimationFrame(() => row.scrollIntoView({ block: "center" }));
    }
  }

  #summary() {
    const { count } = this.#screen;
    if (this.#query) return `${counted(count, "line")} found among ${this.#wholeLines.toLocaleString("en")}`;
    return count ? counted(count, "line") + (this.#lacksStart ? " shown" : "") : "Nothing is logged";
  }
}

/** Lines that were written at once have one time, so their text tells them apart. */
function markOf({ time, text }) {
  let hash = 0;
  for (let at = 0; at < text.length; at++) hash = (hash * 31 + text.charCodeAt(at)) >>> 0;
  return `${time} ${hash.toString(36)}`;
}

function linkTo(line, cursor) {
  const url = new URL(location);
  url.searchParams.delete("q");
  url.searchParams.set("from", cursor);
  url.searchParams.set("at", markOf(line));
  return element("a", { href: url, title: "Show it among the lines around it" }, "context");
}

function say(text, kind = "") {
  Object.assign(part("state"), { textContent: text, className: kind });
}

function follow(wanted) {
  isFollowing = wanted;
  part("end").ariaPressed = wanted;
}

function read(changes = {}) {
  remember(changes);
  for (const name of FILTERS) part(name).value = recalled(name) ?? "";
  if (part("search").value !== (recalled("q") ?? "")) part("search").value = recalled("q");
  part("download").search = new URLSearchParams(chosen());
  lines.classList.toggle("labelled", !recalled("job") && jobs.length > 1);
  reading?.stop();
  reading = new Reading();
  reading.run();
}

let [lastTop, typing] = [0, null];
scroller.addEventListener("scroll", () => {
  const isAtTheEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 4;
  const moved = scroller.scrollTop - lastTop;
  lastTop = scroller.scrollTop;
  if (!isAtTheEnd && moved < 0) follow(false);
  else if (isAtTheEnd && moved > 0 && reading.isAtTheTail) follow(true);
});
// A busy log is back at its end before the scroll is told of.
scroller.addEventListener("wheel", ({ deltaY }) => deltaY < 0 && scroller.scrollTop > 0 && follow(false), { passive: true });

for (const [name, style] of [["times", "timed"], ["wrap", "wrapped"]]) {
  lines.classList.toggle(style, (part(name).checked = Boolean(recalled(name))));
  part(name).onchange = ({ target: { checked } }) => {
    remember({ [name]: checked && "1" });
    lines.classList.toggle(style, checked);
    if (isFollowing) scroller.scrollTop = scroller.scrollHeight;
  };
}
for (const name of FILTERS) part(name).onchange = ({ target }) => read({ ...NOWHERE, [name]: target.value });
part("search").oninput = ({ target }) => {
  clearTimeout(typing);
  typing = setTimeout(() => read({ ...NOWHERE, q: target.value }), 250);
};
part("start").onclick = part("from-start").onclick = () => read({ ...NOWHERE, from: recalled("q") ? "" : "0" });
part("more-earlier").onclick = () => read({ tail: Math.min(tail() * 4, MAX_LINES) });
part("more-later").onclick = () => reading.goOn?.();
part("end").onclick = () => {
  if (!reading.isAtTheTail) return read({ ...NOWHERE, q: "" });
  follow(true);
  scroller.scrollTop = scroller.scrollHeight;
};

lines.style.setProperty("--label", `${Math.max(0, ...jobs.map((job) => job.length))}ch`);
read();
