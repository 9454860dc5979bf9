// Two logs side by side.

import { remember, remembered, rememberedNumber } from "./address.js";
import { button, fill, h } from "./dom.js";
import { Query, filterBox, targetFilter } from "./filter.js";
import { Folding } from "./folding.js";
import { bindKeys } from "./keys.js";
import { List } from "./list.js";
import { overview } from "./overview.js";
import { eventText } from "./syntax.js";
import { baseName, count, number, printable } from "./wording.js";

const MODES = {
  folded: ["Folded", "Like changes once, with a count"],
  changes: ["Changes", "Every change, with its context"],
  all: ["Everything", "Every event"],
};
const SIGNS = { matched: "", added: "+", deleted: "−", replaced: "≠" };
const OPENED_AT_ONCE = 20;

export class LogView {
  #mode = "folded";
  #details = h(".details");
  #modes = h(".segments", { role: "group", "aria-label": "Rows shown" });
  #tally = h("span.tally");
  #words = [];
  #isStarted = false;

  constructor(diff, signal) {
    Object.assign(this, { diff, signal });
    const [{ q, mode }, at, event] = [remembered(), rememberedNumber("at"), rememberedNumber("event")];
    if (Object.hasOwn(MODES, mode)) this.#mode = mode;
    this.opened = new Uint8Array(diff.count);
    this.kept = new Int32Array(diff.count).map((_, row) => row);
    this.list = new List(signal, "Both logs", {
      render: (item) => this.#render(item),
      select: () => this.#describe(),
      open: () => this.#unfold(),
    });
    this.overview = overview(diff, signal, (row) => this.reveal(row));
    this.filter = filterBox({
      signal,
      parse: (text) => new Query(text, Object.keys(SIGNS)),
      contents: diff.contents,
      sides: diff.sides.map(({ events }) => events),
      apply: (...options) => this.#apply(...options),
      go: (event) => this.#goToEvent(event),
    });
    const steps = [
      button("↑", () => this.#nextChange(-1), "Previous change (p)"),
      button("↓ Next change", () => this.#nextChange(1), "Next change (n)"),
    ];
    this.element = h(
      ".log",
      h(".toolbar", this.#modes, h(".segments", steps), this.filter.element, this.#tally),
      this.overview.element,
      h(".row.pair.heading", diff.sides.map(({ label }) => h(".side", h("span.name", printable(label))))),
      this.list.element,
      this.#details,
    );
    const digits = Math.max(4, ...diff.sides.map(({ events }) => `${events.count}`.length));
    this.element.style.setProperty("--digits", `${digits}ch`);
    this.#bindKeys(signal);
    this.overview.show(this.kept);
    this.#fold(0);
    requestAnimationFrame(() => {
      if (signal.aborted) return;
      this.#isStarted = true;
      remember({ event: null });
      if (event !== undefined) this.#goToEvent(event);
      else if (at !== undefined) this.reveal(Math.min(at, diff.count - 1));
      else if (this.list.selected <= 0) this.#start();
      if (q) this.filter.set(q);
    });
  }

  // Selects a row, or the nearest that passes the filter, and unfolds its surroundings.
  reveal(row) {
    if (!this.kept.length) return;
    const place = this.folding.place(row);
    if (this.folding.gap(this.folding.itemAt(row))) {
      const around = this.kept.subarray(Math.max(0, place - OPENED_AT_ONCE / 2), place + OPENED_AT_ONCE / 2);
      for (const near of around) this.opened[near] = 1;
      this.#fold(this.#row);
    }
    this.list.select(this.folding.itemAt(row), "centre");
  }

  get #row() {
    return this.list.selected < 0 ? 0 : this.folding.row(this.list.selected);
  }

  #bindKeys(signal) {
    const names = Object.keys(MODES);
    this.list.bindKeys(signal);
    bindKeys(signal, [
      ["n", "Next change", () => this.#nextChange(1)],
      ["p N", "Previous change", () => this.#nextChange(-1)],
      ["]", "Next repeat of this change", () => this.#nextRepeat(1)],
      ["[", "Previous repeat of this change", () => this.#nextRepeat(-1)],
      ["Enter", "Unfold a gap, or list a change's repeats", () => this.#unfold()],
      ["f", "Fold less, or fold again", () => this.#setMode(names[(names.indexOf(this.#mode) + 1) % 3])],
    ]);
  }

  #start() {
    const first = this.kept.find((row) => this.diff.change[row]);
    this.list.select(first === undefined ? 0 : this.folding.itemAt(first), "centre");
  }

  #fold(row) {
    this.folding = new Folding(this.diff, this.kept, this.#mode, this.opened);
    const distinct = this.folding.repeats.filter(Boolean).length;
    const rows = this.kept.length < this.diff.count ? `${number(this.kept.length)} of ` : "";
    const changes = `${count(this.folding.changeCount, "change")}, ${number(distinct)} distinct`;
    fill(this.#tally, `${rows}${count(this.diff.count, "row")} · ${changes}`);
    const choices = Object.entries(MODES).map(([mode, [label, title]]) => {
      const onclick = (event) => (event.target.blur(), this.#setMode(mode));
      return h("button", { onclick, title: `${title} (f)`, "aria-pressed": `${mode === this.#mode}` }, label);
    });
    fill(this.#modes, choices);
    this.list.reset(this.folding.count, this.folding.itemAt(row));
  }

  #setMode(mode) {
    this.#mode = mode;
    remember({ mode });
    this.opened.fill(0);
    this.#fold(this.#row);
  }

  async #apply(query, signal, advance) {
    const { diff } = this;
    const [first, second] = diff.sides;
    let done = 0;
    const step = (events) => advance((done += events) / (first.events.count + second.events.count));
    const marks = await Promise.all(diff.sides.map(({ events }) => query.marks(events, signal, step)));
    if (signal.aborted) return;
    const tests = query.terms.flatMap(({ field, value, wanted }) => {
      const ids = value.split(",").map(Number);
      if (field === "change") return (row) => ids.includes(diff.change[row]) === wanted;
      return field === "is" && value in SIGNS ? (row) => (diff.edit(row) === value) === wanted : [];
    });
    const rows = new Int32Array(diff.count);
    let length = 0;
    for (let row = 0; row < diff.count; row++) {
      const isMarked =
        (first.number[row] >= 0 && marks[0][first.number[row]]) ||
        (second.number[row] >= 0 && marks[1][second.number[row]]);
      if (isMarked && tests.every((test) => test(row))) rows[length++] = row;
    }
    // Whoever asks for certain text, or for one change, wants to see each row that has it.
    const isSpecific = query.terms.some(({ field, wanted }) => wanted && (!field || field === "change"));
    query.keepPlace(this.#row, (row) => {
      [this.kept, this.#words] = [rows.subarray(0, length), query.words];
      this.opened.fill(isSpecific);
      this.overview.show(this.kept);
      this.#fold(row);
      if (this.list.selected >= 0 && this.folding.gap(this.list.selected)) this.reveal(row);
      return this.#row;
    });
  }

  async #goToEvent(event) {
    const { number: numbers } = this.diff.sides[0];
    const exact = numbers.indexOf(event);
    const near = exact < 0 ? numbers.findIndex((known) => known >= event) : exact;
    const row = near < 0 ? this.diff.count - 1 : near;
    if (this.kept[this.folding.place(row)] !== row) await this.filter.lift(event);
    this.reveal(row);
  }

  // In a folded list, goes to each distinct change; otherwise, to each run of changed rows.
  #nextChange(step) {
    const { folding, diff } = this;
    const changeAt = (item) => (item < 0 || folding.gap(item) ? 0 : diff.change[folding.row(item)]);
    const isStop = (item) => {
      const id = changeAt(item);
      if (this.#mode === "folded") return id && (folding.isListed[id] || folding.firstOf[id] === folding.row(item));
      return id && id !== changeAt(item - 1);
    };
    for (let item = this.list.selected + step; item >= 0 && item < folding.count; item += step) {
      if (isStop(item)) return this.list.select(item, "centre");
    }
  }

  #nextRepeat(step) {
    const id = this.diff.change[this.#row];
    for (let at = this.folding.place(this.#row) + step; id && at >= 0 && at < this.kept.length; at += step) {
      if (this.diff.change[this.kept[at]] === id) return this.reveal(this.kept[at]);
    }
  }

  #unfold() {
    if (this.list.selected < 0) return;
    const [gap, id] = [this.folding.gap(this.list.selected), this.diff.change[this.#row]];
    if (!gap) return id && this.filter.set(`change:${id}`);
    for (const rows of [gap.rows.subarray(0, OPENED_AT_ONCE), gap.rows.subarray(-OPENED_AT_ONCE)]) {
      for (const row of rows) this.opened[row] = 1;
    }
    this.#fold(this.#row);
  }

  #render(item) {
    const gap = this.folding.gap(item);
    if (gap) {
      const parts = [
        gap.rows.length > gap.changes && `${number(gap.rows.length - gap.changes)} matched`,
        gap.changes && `${count(gap.changes, "more change")} to the calls above`,
      ];
      const onclick = () => this.#unfold();
      return h(".row.gap", { onclick, title: "Unfold (Enter)" }, `⋯ ${parts.filter(Boolean).join(", ")}`);
    }
    const row = this.folding.row(item);
    const [edit, id] = [this.diff.edit(row), this.diff.change[row]];
    const texts = this.#texts(row, this.list.refresh);
    const repeats = id && this.folding.firstOf[id] === row ? this.folding.repeats[id] : 0;
    const onclick = () => this.filter.set(`change:${id}`);
    const badge = repeats > 1 && h("span.repeats", { onclick, title: "List them (Enter)" }, `×${number(repeats)}`);
    const sides = this.diff.sides.map(({ events, number: numbers }, side) => {
      const event = numbers[row];
      if (event < 0) return h(".side.absent");
      return h(
        `.side.${id ? ["old", "new"][side] : ""}`,
        h("span.number", `${event}`),
        events.summary.tasks.length > 1 && h("span.task", { title: "Task" }, `${events.task[event]}`),
        h("span.sign", SIGNS[edit]),
        eventText(texts[side], edit === "replaced" ? texts[1 - side] : undefined),
        side === Number(edit !== "deleted") && badge,
      );
    });
    return h(`.row.pair.${edit}`, sides);
  }

  #texts(row, whenLoaded) {
    return this.diff.sides.map(({ events, number: numbers }) =>
      numbers[row] < 0 ? undefined : events.peek(numbers[row], whenLoaded),
    );
  }

  // Shows the selected row in full, under the input that came before it.
  #describe = () => {
    if (this.#isStarted && !this.signal.aborted) remember({ at: this.list.selected < 0 ? null : this.#row });
    if (this.list.selected < 0) return fill(this.#details, h("p.dim", "No row passes the filter."));
    const row = this.#row;
    this.overview.point(row);
    if (this.folding.gap(this.list.selected)) {
      return fill(this.#details, h("p.dim", "Enter unfolds both ends of this gap."));
    }
    const id = this.diff.change[row];
    const texts = this.#texts(row, this.#describe);
    const { events, event } = this.diff.eventOf(row);
    const [input, target, task] = [events.inputBefore(event), events.targetOf(event), events.task[event]];
    const line = (label, place, text) => [h("dt", label), h("dd.number", `${place}`), h("dd", text)];
    const sides = this.diff.sides.map(({ role, number: numbers }, side) => {
      if (numbers[row] < 0) return null;
      const text = h(`span.whole.${id ? ["old", "new"][side] : ""}`, eventText(texts[side], id ? texts[1 - side] : undefined));
      return line(role, numbers[row], text);
    });
    const present = this.diff.sides.map(({ events, number: numbers }, side) => [events, numbers[row], texts[side]]).filter(([, at]) => at >= 0);
    const data = this.diff.contents.whole(id ? present : present.slice(0, 1), this.#words);
    const narrow = (label, filter) => button(label, () => this.filter.set(filter));
    fill(
      this.#details,
      h("dl", input >= 0 && line("last input", input, eventText(events.peek(input, this.#describe))), sides, data && line("data", "", data)),
      h(
        ".actions",
        this.folding.repeats[id] > 1 && narrow(`All ${number(this.folding.repeats[id])} of this call`, `change:${id}`),
        target !== "" && narrow(`Only ${printable(baseName(target))}`, targetFilter(target)),
        events.summary.tasks.length > 1 && narrow(`Only task ${task}`, `task:${task}`),
      ),
    );
  };
}
