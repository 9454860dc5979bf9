// A row of tabs over one panel. The digits choose a tab, and the address names it.

import { move, remembered } from "./address.js";
import { fill, h, notice } from "./dom.js";
import { bindKeys } from "./keys.js";
import { number, printableLines } from "./wording.js";

export class Tabs {
  bar = h("nav.tabs", { role: "tablist" });
  panel = h(".panel", { role: "tabpanel" });
  #tabs = {};
  #places = {};
  #chosen = null;
  #shown = null;

  // `base` is the part of the address before the tab's name.
  constructor(signal, base) {
    Object.assign(this, { signal, base });
    bindKeys(signal, [["1 2 3 4 5 6", "Choose a tab", ({ key }) => this.choose(Object.keys(this.#tabs)[key - 1])]]);
  }

  // `tabs` maps names to {title, badge, show}, or to false for none.
  // `show(signal)` returns the panel's content.
  set(tabs, preferred, values = remembered()) {
    this.#tabs = Object.fromEntries(Object.entries(tabs).filter(([, tab]) => tab));
    this.#show(Object.hasOwn(this.#tabs, preferred) ? preferred : Object.keys(this.#tabs)[0], values, false);
  }

  // A tab opens where it was left, unless `values` give it another query.
  choose = (name, values) => {
    if (!name || (name === this.#chosen && !values)) return;
    this.#places[this.#chosen] = remembered();
    this.#show(name, values ?? this.#places[name] ?? {}, true);
  };

  #show(chosen, values, isStep) {
    if (this.signal.aborted) return;
    const buttons = Object.entries(this.#tabs).map(([name, { title, badge }], index) => {
      const options = { role: "tab", "aria-selected": `${name === chosen}`, title: `Key ${index + 1}` };
      return h("button", { ...options, onclick: () => this.choose(name) }, title, badge > 0 && h("small", number(badge)));
    });
    fill(this.bar, buttons);
    this.#shown?.abort();
    [this.#chosen, this.#shown] = [chosen, new AbortController()];
    move(this.base + chosen, values, isStep);
    fill(this.panel, this.#tabs[chosen].show(AbortSignal.any([this.signal, this.#shown.signal])));
  }
}

// A panel that shows `interim`, and then `render` of what the promise gives.
export function later(signal, promise, interim, render, failed = (error) => notice(h("pre", printableLines(error.message)))) {
  const panel = h(".panel");
  const timer = setTimeout(() => fill(panel, interim), 100);
  const settle = (make) => (value) => {
    clearTimeout(timer);
    if (!signal.aborted) fill(panel, make(value));
  };
  promise.then(settle(render), settle(failed));
  return panel;
}
