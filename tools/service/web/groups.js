// The exchanges' groups, by route and by field. Choosing one narrows the list to its scope.

import { h } from "./dom.js";
import { count, number, printable } from "./wording.js";

const GROUPS_SHOWN = 200; // In each section.

export function isChanged({ state, asks_otherwise }) {
  return state !== "same" || asks_otherwise;
}

// A scope is "all", "changed", "same", "group:NUMBER" or "field:PATH". Returns a test of a group.
export function scopeTest(scope) {
  const [, kind, value] = scope.match(/^([^:]*):?(.*)$/s);
  if (kind === "group") return (_, index) => `${index}` === value;
  if (kind === "field") return ({ fields }) => fields.includes(value);
  if (kind === "changed") return isChanged;
  return kind === "same" ? (group) => group.is_request && !isChanged(group) : () => true;
}

export function total(groups) {
  return groups.reduce((sum, group) => sum + group.count, 0);
}

// `choose(scope)` is called for a click. Each button has its scope as its `value`.
export function groupsView(groups, compared, choose) {
  const all = groups.map((group, index) => ({ ...group, scope: `group:${index}` }));
  const requests = (test) => all.filter((group) => group.is_request && test(group));
  const different = requests(({ state }) => state === "different");
  const fields = new Map();
  for (const group of different) for (const path of group.fields) fields.set(path, (fields.get(path) ?? 0) + group.count);
  const byField = [...fields].map(([path, many]) => ({ route: path, count: many, scope: `field:${path}`, fields: [] }));
  const others = all.filter((group) => !group.is_request);

  function section(title, tone, members, sum = total(members)) {
    const shown = members.toSorted((a, b) => b.count - a.count).slice(0, GROUPS_SHOWN);
    const entries = shown.map(({ route, count: many, scope, fields, state, is_request, asks_otherwise }) => {
      const traits = [...fields.map(printable), asks_otherwise && "upstream requests", is_request === false && state !== "same" && state];
      const detail = traits.filter(Boolean).join(", ");
      const options = { type: "button", value: scope, title: `${printable(route)}\n${detail}`.trim(), onclick: () => choose(scope) };
      return h("button", options, h("span.route", printable(route)), h("span.many", number(many)), detail && h("small", detail));
    });
    const more = members.length > shown.length && h("p.dim", `and ${count(members.length - shown.length, "smaller group")}`);
    return shown.length > 0 && h(`section.${tone}`, h("h3", title, sum != null && h("span.many", number(sum))), entries, more);
  }

  return h(
    "nav.groups",
    { "aria-label": "Groups" },
    section("Different", "different", different),
    different.length > 1 && section("By field", "different", byField, null),
    section("Undecided", "undecided", requests(({ state }) => state === "undecided")),
    section("Same answer, other upstream requests", "different", requests((group) => group.state === "same" && group.asks_otherwise)),
    section("Upstream requests that changed", "different", others.filter(isChanged)),
    section(compared ? "Same" : "Routes", compared ? "same" : "", requests((group) => !isChanged(group))),
    section("Outside any request", "", others.filter((group) => !isChanged(group))),
  );
}
