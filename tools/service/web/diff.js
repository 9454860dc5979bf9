// A diff's index, and the tabs that show it. The service and `diff --html` share them.

import { button, fill, h, notice } from "./dom.js";
import { Events, loadColumn, loadJson } from "./events.js";
import { targetFilter } from "./filter.js";
import { isChanged, total } from "./groups.js";
import { LogView } from "./log.js";
import { outputsView } from "./outputs.js";
import { trafficTab } from "./traffic.js";
import { number, printableLines } from "./wording.js";

export class Diff {
  // `roles` says what to call the two sides.
  static async open(load, roles, contents) {
    const diff = Object.assign(new Diff(), { contents });
    const side = async (name) => {
      const [events, numbers] = await Promise.all([Events.open(load, name), loadColumn(load, `rows.${name}`)]);
      return { events, number: numbers };
    };
    [diff.summary, diff.change, ...diff.sides] = await Promise.all([
      loadJson(load, "summary"),
      loadColumn(load, "rows.change"),
      side("first"),
      side("second"),
    ]);
    diff.sides.forEach((side, index) => Object.assign(side, { role: roles[index], label: diff.summary.names[index] }));
    diff.count = diff.change.length;
    return diff;
  }

  edit(row) {
    if (!this.change[row]) return "matched";
    if (this.sides[0].number[row] < 0) return "added";
    return this.sides[1].number[row] < 0 ? "deleted" : "replaced";
  }

  // The row's event in the second recording, or failing that, in the first.
  eventOf(row) {
    const { events, number: numbers } = this.sides.findLast((side) => side.number[row] >= 0);
    return { events, event: numbers[row] };
  }
}

// The Outputs tab's content. `choose` is that of the Tabs, and `more` adds to what `outputsView` gets.
export function diffOutputs(diff, choose, more) {
  const { summary } = diff;
  if (summary.outputs_error) return notice(`The outputs could not be compared: ${printableLines(summary.outputs_error)}`);
  const [roles, reveal] = [diff.sides.map(({ role }) => role), (at) => choose("log", { at })];
  const view = outputsView({ ...summary, changed: summary.changed_count, roles, diff, reveal, ...more });
  if (!summary.output_count && !view.querySelector("article")) fill(view, notice("No outputs were compared."));
  return h(".page", view);
}

// What leads from a changed socket to all of its exchanges.
export function exchangesButton({ kind, name }, choose) {
  return kind === "socket" && button("Its exchanges", () => choose("exchanges", { q: targetFilter(name) }));
}

// Returns the tabs of a diff, with its exchanges first if the program is a server.
// `groups` are those of its contents, if they are known.
export function diffTabs(diff, choose, hasExchanges, groups) {
  const [roles, reveal] = [diff.sides.map(({ role }) => role), (event) => choose("log", { event })];
  const exchanges = hasExchanges && {
    title: "Exchanges",
    badge: groups && total(groups.filter(isChanged)),
    show: trafficTab(diff.contents, { roles, reveal }),
  };
  const isServer = diff.sides[0].events.summary.names.some(([, name]) => name.startsWith("accept"));
  const action = (output) => hasExchanges && exchangesButton(output, choose);
  return {
    ...(isServer && { exchanges }),
    log: { title: "Log", show: (signal) => new LogView(diff, signal).element },
    outputs: { title: "Outputs", badge: diff.summary.changed_count, show: () => diffOutputs(diff, choose, { action }) },
    exchanges,
  };
}

export function eventCounts(events) {
  const edits = ["matched", "added", "deleted", "replaced"].filter((edit, index) => !index || events[edit]);
  return h("span.counts", edits.map((edit) => h(`span.${edit}`, h("b", number(events[edit])), ` ${edit}`)));
}

export function diffVerdict({ same }) {
  return same == null ? "inconclusive" : same ? "same" : "different";
}
