// A table whose rows lead somewhere, by the pointer or by j, k and Enter.

import { clamp, fill, h, notice } from "./dom.js";
import { bindKeys } from "./keys.js";

export class Table {
  #items = [];
  #index = 0;
  #shown = null;
  element = h(".table");

  // `columns` maps "Title" or "Title.class" to a function of the item. `open(item)` is optional.
  constructor(signal, { columns, open, empty }) {
    Object.assign(this, { columns, open, empty });
    bindKeys(signal, [
      ["j ArrowDown", "Next row", () => this.#select(this.#index + 1, true)],
      ["k ArrowUp", "Previous row", () => this.#select(this.#index - 1, true)],
      ...(open ? [["Enter", "Open", () => this.selected && open(this.selected)]] : []),
    ]);
  }

  get selected() {
    return this.#items[this.#index];
  }

  show(items) {
    const text = JSON.stringify(items);
    if (text === this.#shown) return;
    const kept = items.findIndex((item) => item.path === this.selected?.path && item.id === this.selected?.id);
    [this.#shown, this.#items] = [text, items];
    if (!items.length) return fill(this.element, notice(this.empty));
    const columns = Object.entries(this.columns).map(([name, cell]) => [...name.split("."), cell]);
    const rows = items.map((item, index) => {
      const onclick = (event) => {
        this.#select(index);
        if (!event.target.closest("a, button") && getSelection().isCollapsed) this.open?.(item);
      };
      return h("tr", { onclick }, columns.map((column) => h(`td.${style(column)}`, [column.at(-1)(item)])));
    });
    const head = h("tr", columns.map((column) => h(`th.${style(column)}`, column[0])));
    fill(this.element, h(`table.${this.open ? "leading" : ""}`, h("thead", head), h("tbody", rows)));
    this.#select(kept < 0 ? this.#index : kept);
  }

  #select(index, scroll) {
    this.#index = clamp(index, 0, this.#items.length - 1);
    this.element.querySelectorAll("tbody tr").forEach((row, at) => {
      row.setAttribute("aria-selected", at === this.#index);
      if (scroll && at === this.#index) row.scrollIntoView({ block: "nearest" });
    });
  }
}

function style(column) {
  return column.slice(1, -1).join(".");
}
