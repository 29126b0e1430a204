// What one run has of one series, at one step.
import { counted, element } from "../dom.js";
import { histogram } from "./histogram.js";
import { fileUrl, outputUrl } from "./outputs.js";
import "./table.js";

const MAX_TEXT_BYTES = 64 * 1024;
const AT_ONCE = { image: 64, audio: 16, text: 16 };

const versionOf = (file) => `${file.logged_at}-${file.size}`;

export class Cell {
  #label = element("figcaption", { className: "row" });
  #body = element("div", { className: "media-files" });
  #root = element("figure", {}, this.#label, this.#body);
  #order = {}; // of its tables, which stays from step to step
  #drawn = {};

  constructor(run) {
    this.run = this.#root.dataset.run = run;
  }

  /** `wanted` is the slider's step, and `run` is given where several are side by side. */
  draw(series, wanted, run) {
    const step = series?.step ?? null;
    const isEarlier = step !== null && wanted !== null && step < wanted;
    const said = step === null ? "" : isEarlier ? `step ${step}, the nearest before ${wanted}` : `step ${step}`;
    if (this.#changes("label", [run, said])) {
      const link = run && element("a", { className: "run cut", href: `/experiments/${run.id}/media/` }, element("span", { className: "id" }, `#${run.id}`), ` ${run.name}`);
      this.#label.replaceChildren(link || "", said && element("span", { className: isEarlier ? "conflict" : "muted" }, said));
    }
    if (!series?.files.length) {
      const why = series ? `Nothing until step ${series.steps[0]}.` : "Not logged.";
      if (this.#changes("body", why)) this.#show([element("p", { className: "empty" }, why)]);
    } else if (this.#changes("body", series.files)) this.#fill(series, AT_ONCE[series.kind] ?? 4);
    return this.#root;
  }

  #changes(part, content) {
    const before = this.#drawn[part];
    this.#drawn[part] = JSON.stringify(content);
    return before !== this.#drawn[part];
  }

  async #fill(series, most) {
    const turn = this.#drawn.body;
    const table = series.files.length === 1 && this.#body.querySelector("output-table");
    // A table that only grew keeps its page and the focus.
    if (table && table.getAttribute("path") === series.files[0].path) return table.setAttribute("version", versionOf(series.files[0]));
    const files = series.files.slice(0, most);
    const hasReplicas = new Set(series.files.map((file) => file.replica)).size > 1;
    const parts = files.map((file) => this.#part(file, hasReplicas));
    if (files.length < series.files.length) parts.push(element("button", { onclick: () => this.#fill(series, Infinity) }, `Show ${series.files.length - files.length} more`));
    else if (files.length < series.count) parts.push(element("p", { className: "muted" }, `The Outputs tab has ${counted(series.count - files.length, "more file")}.`));
    if (series.kind === "image") {
      // The old pictures stay until the new ones can be drawn, so that stepping does not flicker.
      this.#body.ariaBusy = true;
      await Promise.allSettled(parts.map((part) => part.querySelector("img")?.decode()));
      if (turn !== this.#drawn.body) return;
    }
    this.#show(parts);
  }

  #show(parts) {
    this.#body.ariaBusy = false;
    this.#body.classList.toggle("several", parts.length > 1);
    this.#body.replaceChildren(...parts);
  }

  #part(file, hasReplicas) {
    const caption = element("span");
    if (file.caption_path) fillWithText(caption, this.run, file.caption_path);
    const words = element("p", { className: "muted" }, hasReplicas ? element("span", { className: "tag" }, file.replica) : "", " ", caption);
    return element("div", { className: "media-file" }, this.#view(file), hasReplicas || file.caption_path ? words : "");
  }

  #view(file) {
    const { kind, name, path, step } = file;
    const [label, version] = [step === null ? name : `${name} at step ${step}`, versionOf(file)];
    const href = `/experiments/${this.run}/outputs/?${new URLSearchParams({ path })}`;
    if (kind === "html" || /\.svg$/i.test(path)) {
      const frame = element("iframe", { className: "sandbox", title: label, loading: "lazy", sandbox: "allow-scripts" });
      frame.src = outputUrl(this.run, "sandbox", { path, version });
      return element("div", {}, frame, element("a", { href: frame.src, target: "_blank" }, "Open"));
    }
    if (kind === "image") return element("a", { href }, picture(fileUrl(this.run, path, version), label));
    if (kind === "audio") return element("audio", { controls: true, preload: "metadata", ariaLabel: label, src: fileUrl(this.run, path, version) });
    if (kind === "histogram") return histogram(fileUrl(this.run, path, version), label);
    if (kind === "table") {
      const table = element("output-table", { order: this.#order });
      for (const [attribute, value] of Object.entries({ run: this.run, path, version })) table.setAttribute(attribute, value);
      return table;
    }
    const text = element("pre", { tabIndex: 0 });
    fillWithText(text, this.run, path);
    return element("div", {}, text, file.size > MAX_TEXT_BYTES ? element("a", { href }, "This is its start. Open the file") : "");
  }
}

function picture(src, alt) {
  const image = element("img", { src, alt });
  image.onload = () => image.classList.toggle("tiny", image.naturalWidth < 160);
  return image;
}

async function fillWithText(target, run, path) {
  const answer = await fetch(outputUrl(run, "preview", { path })).then((response) => response.json()).catch(() => ({ detail: "The server does not answer." }));
  target.textContent = answer.text ?? answer.detail ?? "This is not text.";
}
