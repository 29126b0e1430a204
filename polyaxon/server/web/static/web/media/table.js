// <output-table run path version> shows a table among a run's outputs. The server sorts it, and gives a page at a time.
import { api } from "../api.js";
import { counted, element } from "../dom.js";
import { fileUrl, outputUrl } from "./outputs.js";

const PAGE = 100;

class OutputTable extends HTMLElement {
  static observedAttributes = ["version"];
  /** The column that it is sorted by: its place, its name, and whether it is descending. */
  order = {};
  #offset = 0;
  #turn = 0;
  #alert = element("p", { className: "notice warn", role: "alert" });
  #notes = element("div");
  #head = element("tr");
  #body = element("tbody");
  #table = element("table", {}, element("thead", {}, this.#head), this.#body);
  #scroll = element("div", { className: "scroll", tabIndex: 0, role: "region" }, this.#table);
  #place = element("span", { className: "grow", role: "status" }, "Loading…");
  #pagers = [-1, 1].map((by) => element("button", { hidden: true, onclick: () => this.#turnPage(by) }, by < 0 ? "Previous" : "Next"));

  connectedCallback() {
    this.#scroll.ariaLabel = this.getAttribute("path");
    this.replaceChildren(this.#alert, this.#notes, this.#scroll, element("div", { className: "row muted pager" }, this.#place, ...this.#pagers));
    this.#load();
  }

  attributeChangedCallback(_, before) {
    if (before !== null && this.isConnected) this.#load();
  }

  async #load() {
    const turn = ++this.#turn;
    const { place, name, descending } = this.order;
    const query = { path: this.getAttribute("path"), offset: this.#offset, limit: PAGE, ...(place !== undefined && { sort: place, descending }) };
    this.ariaBusy = true;
    const page = await api("GET", outputUrl(this.getAttribute("run"), "table", query)).catch((error) => error);
    if (turn !== this.#turn) return;
    this.ariaBusy = false;
    const hasFailed = page instanceof Error;
    if (place !== undefined && (hasFailed || page.columns[place]?.name !== name)) {
      this.order.place = undefined;
      await this.#load();
      if (hasFailed) this.#alert.textContent = page.message;
      return;
    }
    this.#alert.textContent = hasFailed ? page.message : "";
    if (hasFailed) this.#place.textContent = "";
    else this.#draw(page);
  }

  #draw({ columns, rows, count, truncated, notes }) {
    const focused = [...this.#head.querySelectorAll("button")].indexOf(document.activeElement);
    const aligned = columns.map((column) => (column.numeric ? "number" : ""));
    this.#notes.replaceChildren(...notes.map((note) => element("p", { className: truncated ? "notice warn" : "muted title" }, note)));
    this.#head.replaceChildren(
      ...columns.map(({ name }, place) => {
        const ariaSort = place !== this.order.place ? null : this.order.descending ? "descending" : "ascending";
        const button = element("button", { className: "quiet", ariaLabel: name || `Column ${place + 1}`, onclick: () => this.#sortBy(place, name) }, name);
        return element("th", { scope: "col", className: aligned[place], ariaSort }, truncated ? name : button);
      }),
    );
    this.#head.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
    this.#body.replaceChildren(...rows.map((row) => element("tr", {}, ...row.map((cell, place) => element("td", { className: aligned[place] }, this.#content(cell))))));
    const [from, to] = [this.#offset + 1, this.#offset + rows.length].map((number) => number.toLocaleString("en"));
    this.#place.textContent = count > PAGE ? `Rows ${from} to ${to} of ${count.toLocaleString("en")}` : counted(count, "row");
    [this.#offset === 0, this.#offset + PAGE >= count].forEach((isAtEnd, at) => Object.assign(this.#pagers[at], { hidden: count <= PAGE && !this.#offset, ariaDisabled: isAtEnd }));
  }

  #content(cell) {
    if (!cell?.image) return element("div", {}, String(cell ?? ""));
    const src = fileUrl(this.getAttribute("run"), cell.image);
    return element("a", { href: src }, element("img", { src, loading: "lazy", alt: cell.image }));
  }

  /** Goes from ascending to descending, and then back to the file's own order. */
  #sortBy(place, name) {
    const isSame = place === this.order.place;
    Object.assign(this.order, { place: isSame && this.order.descending ? undefined : place, name, descending: isSame });
    this.#offset = 0;
    this.#load();
  }

  #turnPage(by) {
    if (this.#pagers[by < 0 ? 0 : 1].ariaDisabled === "true") return;
    this.#offset = Math.max(0, this.#offset + by * PAGE);
    this.#scroll.scrollTop = 0;
    this.#load();
  }
}

customElements.define("output-table", OutputTable);
