// Reads the index that explorer/index/index.py writes. `load(name)` gives the inflated bytes of a part.

export const TRAITS = { failed: 1, input: 2, stored: 4, output: 8 };
const BLOCKS_KEPT = 256;
const BLOCKS_AT_ONCE = 6;
const decoder = new TextDecoder();

export async function loadJson(load, name) {
  return JSON.parse(decoder.decode(await load(name)));
}

export async function loadColumn(load, name, Type = Int32Array) {
  const column = new Type(await load(name));
  for (let i = 1; i < column.length; i++) column[i] += column[i - 1];
  return column;
}

// One recording's events: a few numbers for each, and their text a block at a time.
export class Events {
  #load;
  #blocks = new Map();

  static async open(load, prefix) {
    const events = new Events();
    events.prefix = prefix;
    events.#load = (name) => load(`${prefix}.${name}`);
    const columns = ["task", "name", "target", "traits"].map(async (name) => {
      events[name] = await loadColumn(events.#load, name);
    });
    [events.summary] = await Promise.all([loadJson(events.#load, "summary"), ...columns]);
    return events;
  }

  get count() {
    return this.summary.events;
  }

  times() {
    return loadColumn(this.#load, "time", Float64Array);
  }

  kindOf(event) {
    return this.summary.names[this.name[event]][0];
  }

  nameOf(event) {
    return this.summary.names[this.name[event]][1];
  }

  targetOf(event) {
    return this.summary.targets[this.target[event]];
  }

  // Returns an event's text, or undefined if it must be fetched: `whenLoaded` is then called.
  peek(event, whenLoaded) {
    const block = this.#block(Math.floor(event / this.summary.block));
    if (!block.lines) block.waiting.add(whenLoaded);
    return block.lines?.[event % this.summary.block];
  }

  async text(event) {
    const block = this.#block(Math.floor(event / this.summary.block));
    return (await block.loaded)[event % this.summary.block];
  }

  // The last input that the event's task had read, or -1. A stream counts before a stored file.
  inputBefore(event) {
    let stored = -1;
    for (let earlier = event - 1; earlier >= 0; earlier--) {
      if (this.task[earlier] !== this.task[event]) continue;
      if (this.traits[earlier] & TRAITS.input) return earlier;
      if (stored < 0 && this.traits[earlier] & TRAITS.stored) stored = earlier;
    }
    return stored;
  }

  // Clears the marks of events that fail `test(text, event)`. Reads only blocks that have a mark.
  async narrow(marks, test, signal, advance) {
    const size = this.summary.block;
    let next = 0;
    const work = async () => {
      while (next * size < this.count && !signal.aborted) {
        const start = next * size;
        const block = next++;
        if (marks.subarray(start, start + size).includes(1)) {
          const lines = await this.#lines(block);
          lines.forEach((line, i) => marks[start + i] && (marks[start + i] = test(line, start + i)));
        }
        advance(Math.min(size, this.count - start));
      }
    };
    await Promise.all(Array.from({ length: BLOCKS_AT_ONCE }, work));
  }

  async #lines(block) {
    return decoder.decode(await this.#load(`text.${block}`)).split("\n");
  }

  #block(index) {
    let block = this.#blocks.get(index);
    if (!block) {
      block = { waiting: new Set(), loaded: this.#lines(index) };
      block.loaded.then(
        (lines) => {
          block.lines = lines;
          for (const callback of block.waiting) callback();
        },
        (error) => {
          this.#blocks.delete(index);
          throw error;
        },
      );
    }
    this.#blocks.delete(index);
    this.#blocks.set(index, block);
    if (this.#blocks.size > BLOCKS_KEPT) this.#blocks.delete(this.#blocks.keys().next().value);
    return block;
  }
}
