// The filter box above a list of events, and its small language.

import { remember } from "./address.js";
import { NO_ROOM } from "./contents.js";
import { button, fill, h } from "./dom.js";
import { TRAITS } from "./events.js";
import { bindKeys } from "./keys.js";
import { count, number, printable } from "./wording.js";

const KINDS = ["syscall", "signal", "own", "insn"];
const TYPING_PAUSE = 150;

const HINT = "Filter:  text  call:open*  task:2  on:access.log  is:failed  -call:futex  #1234";

// The terms of a filter. Its `words` are those that begin with none of `fields`.
export class Terms {
  constructor(text, fields) {
    const term = new RegExp(`(-?)(?:(${fields.join("|")}):)?(?:"([^"]*)"?|(\\S*))`, "g");
    this.terms = [...text.matchAll(term)]
      .map(([, minus, field, quoted, bare]) => ({ field, value: quoted ?? bare, wanted: !minus }))
      .filter(({ field, value }) => value && (field || !/^#\d*$/.test(value)));
    this.words = this.terms.filter(({ field }) => !field).map((word) => ({ ...word, isExact: word.value !== word.value.toLowerCase() }));
  }

  // `isElsewhere(index)` says whether a word is in a long text that goes with this one.
  passes(text, isElsewhere) {
    return this.words.every((word, index) => (has(text, word) || isElsewhere(index)) === word.wanted);
  }

  // Returns for each word the numbers of the `texts` that have it. `this.read` gets those searched.
  async inTexts(texts, signal, advance) {
    const found = this.words.map(() => new Set());
    this.read = [];
    const visit = (text, at) => {
      this.read[at] = true;
      this.words.forEach((word, index) => has(text, word) && found[index].add(at));
    };
    await texts.scan(visit, signal, advance);
    return found;
  }
}

function has(text, { value, isExact }) {
  return (isExact ? text : text.toLowerCase()).includes(value);
}

export class Query extends Terms {
  unread = 0; // How many events were searched only in their first bytes.
  #found = null;
  #anchor = null;

  // `states` are the further words that `is:` takes here.
  constructor(text, states) {
    super(text, ["task", "call", "on", "is", "change"]);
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
    if (!this.words.length) return marks;
    const { data, texts } = events.buffers ?? {};
    const found = texts && (await (this.#found ??= this.inTexts(texts, signal)));
    const passes = (line, event) => {
      const text = data?.[event] ?? -1;
      this.unread += text === NO_ROOM || (text >= 0 && !this.read[text]);
      return this.passes(line, (word) => text >= 0 && found[word].has(text));
    };
    await events.narrow(marks, passes, signal, advance);
    return marks;
  }

  // Calls `land(place)` with where the selection should be, and takes where it then is. If the query
  // is applied again and the user has not moved, that is where it was before the first time.
  keepPlace(place, land) {
    const from = this.#anchor?.to === place ? this.#anchor.from : place;
    this.#anchor = { from, to: land(from) };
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

// `apply(parse(text), signal, advance)` is called as the text changes; `advance` takes the share done.
// `go(event)` is called for "#123" and Enter. Words are looked for once more when `contents` has
// given each of `sides`, which are Events, its whole buffers.
export function filterBox({ signal, parse, apply, go, hint = HINT, contents, sides = [] }) {
  const input = h("input", { type: "search", spellcheck: "false", "aria-label": "Filter", placeholder: hint });
  const status = h("span.filter-status", { role: "status" });
  let [current, timer, applied] = [null, 0, ""];

  async function run() {
    clearTimeout(timer);
    if (input.value === applied || signal.aborted) return;
    applied = input.value;
    remember({ q: applied });
    current?.abort();
    const mine = (current = new AbortController());
    const stopped = AbortSignal.any([signal, mine.signal]);
    const say = (...content) => stopped.aborted || fill(status, content);
    const advance = (share) => say(`searching, ${Math.floor(share * 100)}%`);
    try {
      const query = parse(input.value);
      const isPartial = query.words.length > 0 && sides.some(({ buffers }) => !buffers);
      await apply(query, stopped, advance);
      if (isPartial && !stopped.aborted) {
        say("Only the first bytes of each buffer so far…");
        await Promise.all(sides.map((events) => contents.attach(events))).catch((error) => {
          throw new Error(`Only the first bytes of each buffer were searched. ${error.message}`);
        });
        query.unread = 0;
        if (!stopped.aborted) await apply(query, stopped, advance);
      }
      say(query.unread > 0 && h("span.dim", `Only the first bytes of ${count(query.unread, "event")} were searched.`));
    } catch (error) {
      say(error.message);
    }
  }

  // Clears a filter that hides the event to go to, and says so.
  async function lift(event) {
    const text = input.value;
    await set("");
    fill(status, `The filter hid event ${number(event)}, so it is off. `, button("Restore it", () => set(text)));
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
    const place = go && event.key === "Enter" && input.value.match(/(?:^|\s)#(\d+)(?!\S)/);
    const applying = set(place ? input.value.replace(place[0], "").trim() : input.value);
    if (!place) return;
    await applying;
    go(Number(place[1]));
  });
  bindKeys(signal, [
    ["/", "Filter", () => (input.focus(), input.select())],
    ...(go ? [["#", "Go to an event by its number", () => (input.focus(), (input.value = `${input.value} #`.trim()))]] : []),
    ["Escape", "Clear the filter", () => set("")],
  ]);
  return { element: h(".filter", input, status), set, lift };
}

export function targetFilter(target) {
  return `on:"${printable(target).split('"')[0]}"`;
}
