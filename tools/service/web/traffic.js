// All the exchanges of a recording, or of two: their groups, their list, and the selected one.

import { remember, remembered, rememberedNumber } from "./address.js";
import { bisect, button, fill, h, notice } from "./dom.js";
import { exchangeView } from "./exchange.js";
import { Terms, filterBox } from "./filter.js";
import { groupsView, isChanged, scopeTest, total } from "./groups.js";
import { bindKeys } from "./keys.js";
import { List } from "./list.js";
import { later } from "./tabs.js";
import { count, number, printable, printableLines } from "./wording.js";

const SCOPES = { changed: "Changed", same: "Same", all: "All" };
const SIGNS = { different: "≠", undecided: "?", added: "+", dropped: "−" };

// Returns a tab's `show`. `reveal(event)` shows an event of the first recording in the log.
// `summary()` gives what a report says of them, which is shown until the index is there.
export function trafficTab(contents, { roles, reveal, summary }) {
  const instead = (...words) => (summary ? h(".page", h(".line", words), summary()) : notice(words));
  const failed = (problem) => instead(h("pre", `The exchanges cannot be listed: ${printableLines(problem)}`));
  return (signal) => {
    const render = (index) => {
      if (index.problem && !index.group.length) return failed(index.problem);
      if (!index.group.length) return notice("No bytes went through a socket, so there are no exchanges.");
      return new TrafficView(index, roles, reveal, signal).element;
    };
    const interim = instead("Replaying to read every request and answer, once.", contents.status);
    return later(signal, contents.exchanges(), interim, render, (error) => failed(error.message));
  };
}

class TrafficView {
  #details = h(".selected");
  #tally = h("span.tally");
  #marks = null;
  #words = [];
  #shown = null;
  kept = new Int32Array();

  constructor(index, roles, reveal, signal) {
    Object.assign(this, { index, roles, reveal, signal });
    const { groups, compared, unplaced, problem } = index;
    const [{ q, scope }, at] = [remembered(), rememberedNumber("at")];
    this.list = new List(signal, "Exchanges", {
      render: (place) => this.#render(this.kept[place]),
      select: () => this.#describe(),
      open: () => this.#open(),
    });
    this.filter = filterBox({
      signal,
      hint: 'Filter:  /items/42  status=500  "body.price=7"  on:127.0.0.1:4242  -favicon',
      parse: (text) => new Terms(text, ["on"]),
      apply: (...options) => this.#apply(...options),
    });
    const scopes = Object.entries(SCOPES).map(([name, label]) => {
      const many = number(total(groups.filter(scopeTest(name))));
      return (compared || name === "all") && h("button", { value: name, onclick: () => this.#narrow(name) }, label, h("b", many));
    });
    const warnings = [
      problem && `Some of this is missing: ${printableLines(problem)}`,
      unplaced > 0 && `The report counts ${count(unplaced, "more changed exchange")}, past those that it lists. They stand among the same.`,
    ];
    this.element = h(
      ".log.traffic",
      h(".toolbar", h(".segments", { role: "group", "aria-label": "Exchanges shown" }, scopes), this.filter.element, this.#tally),
      warnings.filter(Boolean).map((text) => h("p.warning", text)),
      h(".beside", groupsView(groups, compared, (chosen) => this.#narrow(chosen)), h(".stack", this.list.element, this.#details)),
    );
    this.list.bindKeys(signal);
    bindKeys(signal, [
      ["n", "Next group", () => this.#nextGroup(1)],
      ["p N", "Previous group", () => this.#nextGroup(-1)],
      ["a", "All exchanges, or those that changed", () => this.#narrow(this.scope === "all" && compared ? "changed" : "all")],
      ["Enter", "Show it in the log", () => this.#open()],
    ]);
    this.scope = scope ?? (groups.some(isChanged) ? "changed" : "all");
    requestAnimationFrame(() => {
      if (signal.aborted) return;
      this.#keep(at ?? Math.max(0, index.group.findIndex((group) => groups[group].state === "different")));
      this.list.select(this.list.selected, "centre");
      this.filter.set(q ?? "");
    });
  }

  get #row() {
    return this.kept[this.list.selected];
  }

  #narrow(scope) {
    if (document.activeElement.matches("button")) document.activeElement.blur();
    this.scope = scope;
    remember({ scope });
    const isStillThere = scopeTest(scope)(this.index.groups[this.index.group[this.#row ?? 0]], this.index.group[this.#row ?? 0]);
    this.#keep(isStillThere ? (this.#row ?? 0) : 0);
  }

  #nextGroup(step) {
    const buttons = [...this.element.querySelectorAll(".groups button")];
    const next = buttons[Math.max(0, buttons.findIndex(({ value }) => value === this.scope) + step)];
    next?.scrollIntoView({ block: "nearest" });
    if (next) this.#narrow(next.value);
  }

  #keep(row) {
    const { group, groups } = this.index;
    const passes = groups.map(scopeTest(this.scope));
    const kept = new Int32Array(group.length);
    let length = 0;
    this.elsewhere = 0;
    for (let at = 0; at < group.length; at++) {
      if (this.#marks && !this.#marks[at]) continue;
      if (passes[group[at]]) kept[length++] = at;
      else this.elsewhere++;
    }
    this.kept = kept.subarray(0, length);
    for (const choice of this.element.querySelectorAll("button[value]")) choice.setAttribute("aria-pressed", choice.value === this.scope);
    const more = this.#marks && this.elsewhere > 0 && button(`${number(this.elsewhere)} more in All`, () => this.#narrow("all"));
    fill(this.#tally, length < group.length && `${number(length)} of `, count(group.length, "exchange"), more);
    this.#shown = null;
    this.list.reset(length, bisect(0, length, (place) => this.kept[place] >= row));
  }

  async #apply(query, signal, advance) {
    const { group, lines, details, values } = this.index;
    const marks = query.terms.length ? new Uint8Array(group.length).fill(1) : null;
    const places = query.terms.filter(({ field }) => field === "on");
    if (places.length) {
      const passes = (connection) => places.every(({ value, wanted }) => printable(connection).includes(value) === wanted);
      await lines.scan(([, , connection], row) => (marks[row] = passes(connection)), signal, advance);
    }
    if (query.words.length) {
      const found = await query.inTexts(values, signal, advance);
      const visit = (exchange, row) => {
        const longs = [];
        marks[row] &&= query.passes(textOf(exchange, longs), (word) => longs.some((text) => found[word].has(text)));
      };
      await details.scan(visit, signal, advance, (start, end) => marks.subarray(start, end).includes(1));
    }
    if (signal.aborted) return;
    [this.#marks, this.#words] = [marks, query.words];
    this.#keep(this.#row ?? 0);
  }

  #render(row) {
    const group = this.index.groups[this.index.group[row]];
    const line = this.index.lines.peek(row, this.list.refresh);
    if (!line) return h(".row.entry.pending", "…");
    const [time, title, connection, gist, path, old, now, many] = line;
    const value = (text, side) => h(`span.${side}`, text ? printable(text) : text === "" ? "(empty)" : "(none)");
    const change =
      group.state === "different" && path != null
        ? [h("span.dim", printable(path), " "), value(old, "old"), " → ", value(now, "new"), many > 1 && h("span.dim", `, and ${count(many - 1, "more field")}`)]
        : h("span.dim", group.state === "same" ? group.asks_otherwise && "other upstream requests" : group.state);
    return h(
      `.row.entry.${group.state}`,
      h("span.sign", SIGNS[group.state]),
      h("span.request", printable(title)),
      h("span.gist", printable(gist?.trim() ?? "")),
      h("span.change", [change]),
      h("span.peer", printable(connection)),
      h("span.time", time?.toFixed(3)),
    );
  }

  #describe = () => {
    if (this.signal.aborted) return;
    const row = this.#row;
    remember({ at: row });
    if (row === undefined) return fill(this.#details, notice(this.#marks ? "No exchange here passes the filter." : "There are none."));
    const exchange = this.index.details.peek(row, this.#describe);
    this.#details.setAttribute("aria-busy", !exchange);
    if (!exchange || this.#shown === row) return;
    this.#shown = row;
    const { values, compared } = this.index;
    fill(this.#details, exchangeView(exchange, { values, compared, roles: this.roles, reveal: this.reveal, words: this.#words }));
  };

  async #open() {
    const event = this.#row === undefined ? null : (await this.index.details.get(this.#row)).events[0];
    if (event != null) this.reveal?.(event);
  }
}

// All that a filter's words are looked for in, with each field as "path=value". The numbers of the
// long values go to `longs`.
function textOf({ title, request = [], answer = [], upstream = [] }, longs) {
  let text = title;
  for (const [path, ...values] of [...request, ...answer]) {
    for (const value of values.slice(0, 2)) {
      if (value?.number >= 0) longs.push(value.number);
      if (value != null) text += `\n${path}=${value.head ?? value}`;
    }
  }
  return upstream.reduce((all, one) => `${all}\n${textOf(one, longs)}`, text);
}
