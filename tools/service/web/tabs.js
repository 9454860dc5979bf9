// A row of tabs over one panel. The digits choose a tab.

import { fill, h } from "./dom.js";
import { bindKeys } from "./keys.js";
import { number } from "./wording.js";

export class Tabs {
  bar = h("nav.tabs", { role: "tablist" });
  panel = h(".panel", { role: "tabpanel" });
  #tabs = {};
  #shown = null;

  // `changed(name)` is called after each switch.
  constructor(signal, changed) {
    this.signal = signal;
    this.changed = changed;
    bindKeys(signal, [["1 2 3 4 5", "Choose a tab", ({ key }) => this.choose(Object.keys(this.#tabs)[key - 1])]]);
  }

  // `tabs` maps names to {title, badge, show}. `show(signal)` returns the panel's content.
  set(tabs, preferred) {
    this.#tabs = tabs;
    this.choose(Object.hasOwn(tabs, preferred) ? preferred : Object.keys(tabs)[0]);
  }

  choose = (chosen) => {
    if (!chosen) return;
    const buttons = Object.entries(this.#tabs).map(([name, { title, badge }], index) => {
      const options = { role: "tab", "aria-selected": `${name === chosen}`, title: `Key ${index + 1}` };
      return h("button", { ...options, onclick: () => this.choose(name) }, title, badge > 0 && h("small", number(badge)));
    });
    fill(this.bar, buttons);
    this.#shown?.abort();
    this.#shown = new AbortController();
    fill(this.panel, this.#tabs[chosen].show(AbortSignal.any([this.signal, this.#shown.signal])));
    this.changed?.(chosen);
  };
}
