// The legend that all charts share. A click hides a line, and a double click shows it alone.
import { element, recalled, remember } from "../dom.js";
import { swatch } from "./plotting.js";

export class Legend {
  /** By key: { slot, label }. A line keeps its slot, and so its colour, while others come and go. */
  entries = new Map();
  hidden = new Set(recalled("hide")?.split(","));

  constructor(target, { onChange, onPoint }) {
    Object.assign(this, { target, onChange, onPoint });
  }

  update(wanted) {
    const text = JSON.stringify(wanted);
    if (text === this.text) return;
    const old = this.entries;
    const taken = new Set(wanted.map(({ key }) => old.get(key)?.slot));
    const free = [...wanted.keys()].filter((slot) => !taken.has(slot));
    this.entries = new Map(wanted.map(({ key, label }) => [key, { label, slot: old.get(key)?.slot ?? free.shift() }]));
    this.text = text;
    this.target.replaceChildren(...[...this.entries].map(([key, entry]) => this.#button(key, entry)));
    this.target.hidden = wanted.length < 2 && !this.hidden.size;
  }

  #button(value, { slot, label }) {
    const [point, leave] = [() => this.onPoint(this.hidden.has(value) ? null : value), () => this.onPoint(null)];
    const properties = {
      className: "quiet",
      value,
      title: `${label}\nClick to hide or show; double-click to show alone`,
      ariaPressed: String(!this.hidden.has(value)),
      onclick: () => this.#hide(this.hidden.has(value) ? [...this.hidden].filter((key) => key !== value) : [...this.hidden, value]),
      ondblclick: () => {
        const others = [...this.entries.keys()].filter((key) => key !== value);
        this.#hide(others.every((key) => this.hidden.has(key)) ? [] : others);
      },
      onpointerenter: point,
      onpointerleave: leave,
    };
    return element("button", properties, swatch(slot), element("span", { className: "cut" }, label));
  }

  #hide(keys) {
    this.hidden = new Set(keys);
    remember({ hide: keys.join(",") });
    for (const button of this.target.children) button.ariaPressed = String(!this.hidden.has(button.value));
    this.onPoint(null);
    this.onChange();
  }
}
