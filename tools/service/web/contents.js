// Reads the index of explorer/index/contents.py. It takes a replay to build, so nothing of it is
// asked for until it is needed.

import { Blocks } from "./blocks.js";
import { fill, h } from "./dom.js";
import { TRAITS, loadColumn, loadJson } from "./events.js";
import { changes, longText, occurrences } from "./marks.js";

export const NO_ROOM = -2;
const DATA = TRAITS.input | TRAITS.stored | TRAITS.output;

export class Contents {
  #load;
  #once = new Map();
  status = h("span"); // Shows how far its building has got.

  // `loader(status)` returns the `load` of its parts.
  constructor(loader) {
    this.#load = loader(this.status);
  }

  summary() {
    return this.#cached("summary", () => loadJson(this.#load, "contents"));
  }

  exchanges() {
    return this.#cached("exchanges", async () => {
      const summary = await this.summary();
      const lists = ["exchanges.lines", "exchanges.details", "values"].map((name) => Blocks.open(this.#load, name));
      const [group, lines, details, values] = await Promise.all([loadColumn(this.#load, "exchanges.group"), ...lists]);
      return { ...summary, group, lines, details, values };
    });
  }

  // Gives `events` its `buffers`: for each event a number in `data`, which is a place in `texts`.
  attach(events) {
    return this.#cached(events, async () => {
      await this.summary();
      const [data, texts] = await Promise.all([
        loadColumn(this.#load, `${events.prefix}.data`),
        this.#cached("buffers", () => Blocks.open(this.#load, "buffers")),
      ]);
      events.buffers = { data, texts };
    });
  }

  // Returns an element with all the data of the events whose lines cut it short, or else null.
  // `sides` has [events, event, line] for one, or for two to be compared.
  whole(sides, words) {
    const isCut = ([events, event, line]) => events.traits[event] & DATA && line?.includes('"...');
    const cut = sides.filter(isCut);
    if (!cut.length) return null;
    const element = h(".data", h("span.dim", "Fetching all of its data… ", this.status));
    const spell = (part) => part.replace(/\\./g, (pair) => (pair === "\\n" ? "\\n\n" : pair));
    const show = (texts) => {
      const views = texts.map((text, side) => {
        const found = occurrences(text, words);
        const marks = texts.length > 1 && !found.includes(1) ? changes(text, texts[1 - side]) : found;
        return h(`.${sides.length > 1 ? ["old", "new"][sides.indexOf(cut[side])] : ""}`, longText(text, marks, spell));
      });
      fill(element, views);
    };
    Promise.all(cut.map((side) => this.#dataOf(...side))).then(show, (error) => fill(element, h("span.dim", error.message)));
    return element;
  }

  async #dataOf(events, event, line) {
    await this.attach(events);
    const { data, texts } = events.buffers;
    const text = data[event] >= 0 ? await texts.get(data[event]) : undefined;
    // A recording in progress may have moved on between the building of its two indexes.
    if (text !== undefined && (events.prefix !== "events" || line.includes(text.slice(0, 8)))) return text;
    throw new Error((await this.summary()).problem ?? "The rest of its data is not at hand.");
  }

  #cached(key, make) {
    if (!this.#once.has(key)) this.#once.set(key, make());
    return this.#once.get(key);
  }
}
