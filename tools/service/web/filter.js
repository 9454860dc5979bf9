// The filter box above a list of events, and its small language.

import { h } from "./dom.js";
import { TRAITS } from "./events.js";
import { bindKeys } from "./keys.js";
import { printable } from "./wording.js";

const TERM = /(-?)(?:(task|call|on|is|change):)?(?:"([^"]*)"?|(\S*))/g;
const KINDS = ["syscall", "signal", "own", "insn"];
const TYPING_PAUSE = 150;

export class Query {
  // `states` are the further words that `is:` takes here.
  constructor(text, states) {
    this.terms = [...text.matchAll(TERM)]
      .map(([, minus, field, quoted, bare]) => ({ field, value: quoted ?? bare, wanted: !minus }))
      .filter(({ field, value }) => value && (field || !/^#\d*$/.test(value)));
    const known = ["failed", "input", "output", ...KINDS, ...states];
    for (const { field, value } of this.terms) {
      if (field === "is" && !known.includes(value)) throw new Error(`is: takes ${known.join(", ")}`);
      if ((field === "task" || field === "change") && !/^[\d,]+$/.test(value)) {
        throw new Error(`${field}: takes numbers`);
      }
    }
  }

  // Returns 1 for each event that passes. Terms about rows are left to the caller.
  async marks(events, signal, advance) {
    const marks = new Uint8Array(events.count).fill(1);
    for (const term of this.terms) {
      const [column, test] = this.#test(term, events) ?? [];
      if (!column) continue;
      const verdicts = [];
      for (let i = 0; i < marks.length; i++) {
        marks[i] &= verdicts[column[i]] ??= Number(Boolean(test(column[i])) === term.wanted);
      }
    }
    const words = this.terms.filter(({ field }) => !field);
    const passes = (line) =>
      words.every(({ value, wanted }) => {
        const text = value === value.toLowerCase() ? line.toLowerCase() : line;
        return text.includes(value) === wanted;
      });
    if (words.length) await events.narrow(marks, passes, signal, advance);
    return marks;
  }

  #test({ field, value }, events) {
    const { names, targets } = events.summary;
    if (field === "task") return [events.task, (task) => value.split(",").includes(`${task}`)];
    if (field === "call") return [events.name, (name) => globs(value).test(names[name][1])];
    if (field === "on") return [events.target, (target) => printable(targets[target]).includes(value)];
    if (field !== "is") return null;
    if (KINDS.includes(value)) return [events.name, (name) => names[name][0] === value];
    const wanted = value === "input" ? TRAITS.input | TRAITS.stored : TRAITS[value];
    return wanted && [events.traits, (traits) => traits & wanted];
  }
}

function globs(patterns) {
  const escaped = patterns.replace(/[^\w*,]/g, "\\$&");
  return new RegExp(`^(?:${escaped.replaceAll("*", ".*").replaceAll(",", "|")})$`, "i");
}

// `apply(query, signal, advance)` is called as the text changes; `advance` takes the share done.
// `go(event)` is called for "#123" and Enter.
export function filterBox({ signal, states = [], apply, go }) {
  const input = h("input", {
    type: "search",
    spellcheck: "false",
    "aria-label": "Filter",
    placeholder: "Filter:  text  call:open*  task:2  on:access.log  is:failed  -call:futex  #1234",
  });
  const status = h("span.filter-status", { role: "status" });
  let [current, timer, applied] = [null, 0, ""];

  async function run() {
    clearTimeout(timer);
    if (input.value === applied) return;
    applied = input.value;
    current?.abort();
    const mine = (current = new AbortController());
    const stopped = AbortSignal.any([signal, mine.signal]);
    const say = (text) => stopped.aborted || (status.textContent = text);
    try {
      await apply(new Query(input.value, states), stopped, (share) => {
        say(`searching, ${Math.floor(share * 100)}%`);
      });
      say("");
    } catch (error) {
      say(error.message);
    }
  }

  function set(text) {
    input.value = text;
    return run();
  }

  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(run, TYPING_PAUSE);
  });
  input.addEventListener("keydown", async (event) => {
    if (event.key !== "Enter" && event.key !== "Escape") return;
    event.preventDefault();
    event.stopPropagation();
    input.blur();
    const place = event.key === "Enter" && input.value.match(/(?:^|\s)#(\d+)(?!\S)/);
    await set(place ? input.value.replace(place[0], "").trim() : input.value);
    if (place) go(Number(place[1]));
  });
  bindKeys(signal, [
    ["/", "Filter", () => (input.focus(), input.select())],
    ["#", "Go to an event by its number", () => (input.focus(), (input.value = `${input.value} #`.trim()))],
    ["Escape", "Clear the filter", () => set("")],
  ]);
  return { element: h(".filter", input, status), set };
}

export function targetFilter(target) {
  return `on:"${printable(target).split('"')[0]}"`;
}
