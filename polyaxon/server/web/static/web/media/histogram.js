// Draws a histogram's bars. Those of one card have the same x axis, so that runs can be compared by eye.
import { element } from "../dom.js";

const short = (number) => String(Number(number.toPrecision(4)));

export function histogram(url, label) {
  const plot = element("media-histogram", { role: "img", ariaLabel: label });
  plot.load(url, label);
  return plot;
}

class Histogram extends HTMLElement {
  async load(url, label) {
    const found = await fetch(url).then((response) => response.json()).catch(() => null);
    const isWhole = [found?.edges, found?.counts].every((list) => Array.isArray(list) && list.length < 1000 && list.every(Number.isFinite));
    if (!isWhole) return this.replaceChildren(element("p", { className: "empty" }, "This histogram cannot be read."));
    Object.assign(this, { edges: found.edges, counts: found.counts });
    const total = this.counts.reduce((sum, count) => sum + count, 0).toLocaleString("en");
    const range = this.edges.length ? ` from ${short(this.edges[0])} to ${short(this.edges.at(-1))}` : "";
    this.summary = `${total} values${range}${found.not_finite ? `, and ${found.not_finite} not finite` : ""}`;
    this.ariaLabel = `${label}: ${this.summary}`;
    for (const plot of this.#peers) plot.draw();
  }

  get #peers() {
    return [...(this.closest(".media-card")?.querySelectorAll("media-histogram") ?? [this])];
  }

  draw() {
    if (!this.edges) return;
    const edges = this.#peers.flatMap((plot) => [plot.edges?.[0], plot.edges?.at(-1)]).filter(Number.isFinite);
    const [low, high] = [Math.min(...edges), Math.max(...edges)];
    const heights = this.counts.map((count, at) => count / (this.edges[at + 1] - this.edges[at] || 1));
    const tallest = Math.max(...heights) || 1;
    const bars = this.counts.map((count, at) => {
      const [from, to] = [this.edges[at], this.edges[at + 1]];
      const bar = element("span", { title: `${short(from)} to ${short(to)}: ${count.toLocaleString("en")}` });
      const percent = (part) => `${100 * part}%`;
      Object.assign(bar.style, { left: percent((from - low) / (high - low)), width: percent((to - from) / (high - low)), height: count ? `max(1px, ${percent(heights[at] / tallest)})` : 0 });
      return bar;
    });
    const ticks = edges.length ? [low, low / 2 + high / 2, high].map((tick) => element("span", {}, short(tick))) : [];
    this.replaceChildren(element("div", { className: "bars" }, ...bars), element("div", { className: "ticks muted" }, ...ticks), element("p", { className: "muted" }, this.summary));
  }
}

customElements.define("media-histogram", Histogram);
