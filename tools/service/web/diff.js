// A diff's index, and the tabs that show it. The service and `diff --html` share them.

import { fill, h, notice } from "./dom.js";
import { Events, loadColumn, loadJson } from "./events.js";
import { LogView } from "./log.js";
import { outputsView } from "./outputs.js";
import { number, printableLines } from "./wording.js";

export class Diff {
  // `roles` says what to call the two sides.
  static async open(load, roles) {
    const diff = new Diff();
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

// Returns the tabs "log" and "outputs". `choose(name)` switches to one.
export function diffTabs(diff, choose) {
  const { summary } = diff;
  let wanted = null;
  const log = (signal) => {
    const view = new LogView(diff, signal);
    const row = wanted;
    wanted = null;
    if (row != null) requestAnimationFrame(() => view.reveal(row));
    return view.element;
  };
  const outputs = () => {
    if (summary.outputs_error) {
      return notice(`The outputs could not be compared: ${printableLines(summary.outputs_error)}`);
    }
    const reveal = (row) => {
      wanted = row;
      choose("log");
    };
    const roles = diff.sides.map(({ role }) => role);
    const view = outputsView({ ...summary, changed: summary.changed_count, roles, diff, reveal });
    if (!summary.output_count && !view.querySelector("article")) fill(view, notice("No outputs were compared."));
    return h(".page", view);
  };
  return {
    log: { title: "Log", show: log },
    outputs: { title: "Outputs", badge: summary.changed_count, show: outputs },
  };
}

export function eventCounts(events) {
  const edits = ["matched", "added", "deleted", "replaced"].filter((edit, index) => !index || events[edit]);
  return h("span.counts", edits.map((edit) => h(`span.${edit}`, h("b", number(events[edit])), ` ${edit}`)));
}

export function diffVerdict({ same }) {
  return same == null ? "inconclusive" : same ? "same" : "different";
}
