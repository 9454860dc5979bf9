// Reads a list that explorer/index/lists.py wrote, a block at a time.

import { bisect } from "./dom.js";
import { loadColumn, loadJson } from "./events.js";

const BLOCKS_KEPT = 48;
const BLOCKS_AT_ONCE = 4;

export class Blocks {
  #blocks = new Map();

  static async open(load, name) {
    return Object.assign(new Blocks(), { load, name, starts: await loadColumn(load, `${name}.starts`) });
  }

  // Returns an item, or undefined if it must be fetched: `whenLoaded` is then called.
  peek(number, whenLoaded) {
    const block = this.#holder(number);
    if (!block.items) block.waiting.add(whenLoaded);
    return block.items?.[number - block.start];
  }

  // Gives undefined for an item that was left out of a saved page.
  async get(number) {
    const block = this.#holder(number);
    return (await block.loaded)[number - block.start];
  }

  // Calls `visit(item, number)` for each, in the blocks for which `isWanted(start, end)` holds.
  async scan(visit, signal, advance, isWanted = () => true) {
    let [next, done] = [0, 0];
    const work = async () => {
      while (next < this.starts.length && !signal.aborted) {
        const index = next++;
        const start = this.starts[index];
        if (isWanted(start, this.starts[index + 1])) {
          (await this.#fetch(index)).forEach((item, at) => visit(item, start + at));
        }
        advance?.(++done / this.starts.length);
      }
    };
    await Promise.all(Array.from({ length: BLOCKS_AT_ONCE }, work));
  }

  #fetch(index) {
    return loadJson(this.load, `${this.name}.${index}`);
  }

  #holder(number) {
    const index = bisect(0, this.starts.length, (at) => this.starts[at] > number) - 1;
    let block = this.#blocks.get(index);
    if (!block) {
      block = { start: this.starts[index], waiting: new Set(), loaded: this.#fetch(index) };
      block.loaded.then(
        (items) => {
          block.items = items;
          for (const callback of block.waiting) callback();
        },
        () => this.#blocks.delete(index),
      );
    }
    this.#blocks.delete(index);
    this.#blocks.set(index, block);
    if (this.#blocks.size > BLOCKS_KEPT) this.#blocks.delete(this.#blocks.keys().next().value);
    return block;
  }
}
