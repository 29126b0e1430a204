// A log's entries from the API, in batches that are small enough to draw without holding up the page.
import { api } from "../api.js";
import { rest } from "../live.js";

const BATCH = 1000;
const BATCH_CHARACTERS = 250_000;
const PAUSE = 1000;
const RECORD_OVERHEAD = 34;
const MAYBE_FULL = 300_000; // a page is cut at 1 MiB, and a character takes up to three bytes

/**
 * Gives `{entries, cursor, page, isCaughtUp}`, or `{trouble}` while the server is away, until the log ends or `signal`
 * aborts. Reading from `cursor` gives the batch again, with some of what came before it.
 */
export async function* feed(route, signal) {
  for (let earlier; route && !signal.aborted; ) {
    const page = await api("GET", route).catch((error) => {
      if (error.status && error.status < 500) throw error;
      return { trouble: error.message };
    });
    if (page.trouble) {
      yield page;
      await rest(PAUSE);
      continue;
    }
    const cursor = new URL(route, location).searchParams.get("cursor");
    const size = page.results.reduce((sum, { text }) => sum + text.length + RECORD_OVERHEAD, 0);
    const isLast = !page.next || size < MAYBE_FULL;
    const batches = split(page.results);
    for (const [number, entries] of batches.entries()) {
      yield { entries, page, cursor: number ? cursor : (earlier ?? cursor), isCaughtUp: isLast && number === batches.length - 1 };
      if (batches.length > 1) await new Promise((resolve) => setTimeout(resolve));
    }
    [route, earlier] = [page.next, cursor];
    if (route && isLast) await rest(PAUSE);
  }
}

function split(entries) {
  const batches = [[]];
  let characters = 0;
  for (const entry of entries) {
    if (batches.at(-1).length === BATCH || characters > BATCH_CHARACTERS) [batches[batches.length], characters] = [[], 0];
    batches.at(-1).push(entry);
    characters += entry.text.length;
  }
  return batches;
}
