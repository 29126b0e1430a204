// Shows what a check found.
import { counted, element } from "../dom.js";

const LABELS = { cpu: "CPU", memory: "Memory", gpu: "GPU", tpu: "TPU", ephemeral_storage: "Disk", shm_size: "/dev/shm" };
const SIZES = /^(memory$|ephemeral_storage$|shm_size$|hugepages-)/;
const MAX_STEPS = 200;

export function summaryOf({ kind, framework, replicas, total_resources: totals, trials, commands, steps, graph, schedule }) {
  const first = [["Kind", framework ? `${kind}, ${framework}` : kind], ...(schedule ? [["Fires", schedule.summary]] : [])];
  if (steps) return [factList(first), element("h3", {}, counted(steps, "step")), stepList(graph)];
  const isGroup = kind === "group";
  const list = factList([
    ...first,
    ...(isGroup ? [["Trials", trials?.toLocaleString() ?? "no limit"]] : []),
    [isGroup ? "Replicas of a trial" : "Replicas", rolesOf(replicas)],
    ...Object.entries(totals ?? {}).map(([name, bounds]) => [`${LABELS[name] ?? name} ${isGroup ? "of a trial" : "in all"}`, boundsOf(name, bounds)]),
    ...(totals ? [] : [["Resources", "none set"]]),
  ]);
  if (!commands.length) return [list];
  const title = isGroup ? `Commands (${commands.length} of ${trials?.toLocaleString() ?? "the"} trials)` : "Command";
  const blocks = element("div", { className: "commands", tabIndex: 0 }, ...commands.map((command) => element("pre", {}, command)));
  return [list, element("h3", {}, title), blocks];
}

/** One with a line is a button, which calls `jump`. */
export function problemItem({ line, path, message, kind }, jump) {
  const place = element("span", { className: "place" }, line ? `Line ${line}` : kind === "bad" ? "Error" : "Warning");
  const text = element("span", {}, ...(path ? [element("code", {}, path), ": "] : []), message);
  const body = line ? element("button", { type: "button", onclick: () => jump(line) }, place, text) : element("p", {}, place, text);
  return element("li", { className: kind }, body);
}

const factList = (facts) => element("dl", { className: "facts" }, ...facts.flatMap(([term, text]) => [element("dt", {}, term), element("dd", {}, text)]));

const rolesOf = (replicas) => Object.entries(replicas).map(([role, count]) => `${count} ${role}`).join(", ");

function stepList(steps) {
  const rest = steps.length > MAX_STEPS ? [element("li", { className: "muted" }, `and ${(steps.length - MAX_STEPS).toLocaleString("en")} more`)] : [];
  return element("ol", { className: "steps", tabIndex: 0 }, ...steps.slice(0, MAX_STEPS).map(stepItem), ...rest);
}

function stepItem({ name, kind, needs, trigger, when, for_each: each, cache, provisional, trials, command, replicas, total_resources: totals, steps }) {
  const order = [needs.length && `after ${needs.join(", ")}`, trigger !== "all_succeeded" && trigger, when && `when ${when}`, each && `for each of ${each}`, cache && "cached"];
  const size = steps
    ? [`a pipeline of ${counted(steps, "step")}`]
    : [
        kind === "group" && `${trials ? counted(trials, "trial") : "trials"}, each with`,
        rolesOf(replicas),
        ...Object.entries(totals ?? {}).map(([resource, bounds]) => `· ${LABELS[resource] ?? resource}: ${boundsOf(resource, bounds)}`),
        provisional && "(earlier steps may change this)",
      ];
  return element(
    "li",
    {},
    element("p", {}, element("b", {}, name), " ", order.filter(Boolean).join("; ")),
    element("p", { className: "muted" }, size.filter(Boolean).join(" ")),
    ...(command ? [element("pre", {}, command)] : []),
  );
}

function boundsOf(name, { requests, limits }) {
  const amount = (n) => (!SIZES.test(name) ? `${n}` : n >= 1024 ? `${+(n / 1024).toFixed(2)} GiB` : `${+n.toFixed(1)} MiB`);
  const parts = [requests !== undefined && `${amount(requests)} requested`, limits !== undefined && `at most ${amount(limits)}`];
  return parts.filter(Boolean).join(", ");
}
