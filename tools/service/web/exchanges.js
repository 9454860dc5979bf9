// The requests of a service that got other answers, and what else it asked of its upstreams.

import { h, notice } from "./dom.js";
import { count, number, printable } from "./wording.js";

const ROWS_SHOWN = 100; // In each card.
const GROUPS_SHOWN = 50;

export function findingCount({ exchanges, upstream }) {
  const changed = exchanges ? exchanges.different + exchanges.undecided : 0;
  return changed + (upstream ? upstream.added.length + upstream.dropped.length + upstream.unlisted : 0);
}

export function exchangeShare(exchanges) {
  const { same = 0, different = 0, undecided = 0 } = exchanges ?? {};
  const total = count(same + different + undecided, "exchange");
  if (different) return `${number(different)} of ${total} ${different === 1 ? "differs" : "differ"}`;
  return undecided ? `${number(undecided)} of ${total} undecided` : same > 0 && `${total} the same`;
}

export function exchangesView({ exchanges, upstream }) {
  if (!findingCount({ exchanges, upstream })) return notice("No exchange has changed.");
  const { changed = [], groups = [], undecided = 0 } = exchanges ?? {};
  const members = new Map();
  for (const one of changed) {
    const key = keyOf(one.route, one.fields);
    if (!members.has(key)) members.set(key, []);
    members.get(key).push(one);
  }
  const cards = groups.slice(0, GROUPS_SHOWN).map((group) => {
    const listed = (group.fields.length && members.get(keyOf(group.route, group.fields))) || [];
    const examples = new Set([...group.examples.map((at) => changed[at]), ...listed]);
    const header = [h("b.mono", printable(group.route)), h("span.dim", printable(group.fields.join(", ")))];
    return card(header, group.count, ["request", "field", "recorded", "replayed"], [...examples], differenceRows);
  });
  const doubts = changed.filter(({ state }) => state === "undecided");
  const requests = (what) =>
    upstream?.[what].length > 0 &&
    card(h("b", `Upstream requests ${what}`), upstream[what].length, ["upstream", "request", "during"], upstream[what], (one) =>
      row(one.address, one.request, one.during ?? ""),
    );
  const unlisted = (more, noun) => more > 0 && h("p.dim", `There ${more === 1 ? "is" : "are"} ${count(more, noun)}.`);
  return h(
    ".outputs.exchanges",
    cards,
    unlisted(groups.length - cards.length, "more group"),
    undecided > 0 && card(h("b", "Undecided"), undecided, ["request", "reason"], doubts, (one) => row(one.request, one.reason)),
    requests("added"),
    requests("dropped"),
    unlisted(upstream?.unlisted, "more upstream request"),
  );
}

function keyOf(route, fields) {
  return JSON.stringify([route, [...new Set(fields.map((field) => field.replace(/\[\d+\]/g, "[*]")))]]);
}

function card(header, total, titles, items, rows) {
  const shown = items.slice(0, ROWS_SHOWN);
  const more = total > shown.length && h("span.dim", `the first ${number(shown.length)} are shown`);
  return h(
    "article.output",
    h("header", h("span.badge", number(total)), header, more),
    h("table", h("thead", h("tr", titles.map((title) => h("th", title)))), h("tbody", shown.map(rows))),
  );
}

function row(...texts) {
  return h("tr", texts.map((text) => h("td", printable(text))));
}

function differenceRows({ request, differences }) {
  const value = (text, side) => h(`td.${side}`, text ? printable(text) : h("i.dim", text == null ? "(none)" : "(empty)"));
  return differences.map(({ field, recorded, replayed }, index) =>
    h("tr", h("td", !index && printable(request)), h("td.dim", printable(field)), value(recorded, "old"), value(replayed, "new")),
  );
}
