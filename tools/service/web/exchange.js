// One exchange in full: its request, what that asked of upstreams, and both answers.

import { button, fill, h } from "./dom.js";
import { changes, longText, occurrences } from "./marks.js";
import { count, duration, number, printable, printableLines } from "./wording.js";

const FIELDS_SHOWN = 300; // And as many that are marked.
const UPSTREAMS_SHOWN = 200;
const TELLING = ["status", "error.M", "error", "tag", "reply", "row[0]", "bytes"];

// `options` has the index's `values`, the `roles` of its two sides, whether they were `compared`,
// the filter's `words`, and `reveal(event)`, if there is a log to show an event in.
export function exchangeView(exchange, options) {
  const { title, state, connection, isUpstream, events = [], seconds, reason, notes = [], upstream = [] } = exchange;
  const place = [connection && `${isUpstream ? "to" : "from"} ${printable(connection)}`, seconds && duration(seconds)];
  const header = h(
    "header",
    options.compared && h(`span.badge.${state}`, state),
    h("b.mono", printable(title)),
    h("span.dim", place.filter(Boolean).join(" · ")),
    options.reveal && events[0] != null && button(`Event ${number(events[0])}`, () => options.reveal(events[0]), "Show it in the log (Enter)"),
  );
  const caused = !isUpstream && [
    h("h3", "Upstream requests", upstream.length > 0 && h("small", number(upstream.length))),
    upstream.length ? inPortions(upstream, UPSTREAMS_SHOWN, (one) => upstreamView(one, options)) : h("p.dim", "None is known."),
  ];
  const asked = h("section.asked", h("h3", "Request"), fieldsView(exchange.request, options), caused);
  const answers = h("section.answers", h("h3", "Answer"), fieldsView(exchange.answer, options, options.compared && !isUpstream));
  requestAnimationFrame(() => {
    const row = answers.querySelector("tr.counts-against, tr:has(mark)");
    const hidden = row ? row.getBoundingClientRect().top + 40 - answers.getBoundingClientRect().bottom : 0;
    if (hidden > 0) answers.scrollTop = hidden + answers.clientHeight / 2;
  });
  const remarks = [reason && h("p.warning", printable(reason)), notes.map((note) => h("p.dim", printable(note)))];
  return h("article.exchange", header, (reason || notes.length > 0) && h(".remarks", remarks), h(".halves", asked, answers));
}

function upstreamView(one, options) {
  const { title, state, connection, isGuessed, seconds, answer = [] } = one;
  const gist = (TELLING.map((name) => answer.find(([path]) => path === name)).find(Boolean) ?? answer[0])?.[1];
  const summary = h(
    "summary",
    { title: `to ${printable(connection)}${seconds ? `, ${duration(seconds)}` : ""}` },
    state !== "same" && h(`span.badge.${state}`, state),
    h("span.mono", printable(title)),
    gist && h("span.mono.dim", `→ ${printable((gist.head ?? gist).trim().slice(0, 60))}`),
    isGuessed && h("span.dim", { title: "Several requests were open, and this one is the most alike." }, "probably"),
  );
  const element = h("details.upstream", summary);
  const unfold = () => {
    const answered = answer.length > 0 && [h("h4", "Its answer"), fieldsView(answer, options)];
    element.append(h("div", h("h4", `To ${printable(connection)}`), fieldsView(one.request, options), answered));
  };
  element.addEventListener("toggle", unfold, { once: true });
  element.open = state === "different";
  return element;
}

function inPortions(items, size, render) {
  const rest = items.length > size && button(`${number(items.length - size)} more…`, () => rest.replaceWith(inPortions(items.slice(size), size, render)));
  return h("div", items.slice(0, size).map(render), rest);
}

// A field is [path, value], or where the sides differ [path, old, new, whether that counts].
function fieldsView(fields, options, isPaired = false) {
  if (!fields) return h("p.dim", "None.");
  isPaired ||= fields.some((field) => field.length > 2);
  const head = isPaired && h("thead", h("tr", h("th"), options.roles.map((role, side) => h(`th.${["old", "new"][side]}`, role))));
  const body = h("tbody");
  const draw = (limit) => {
    let marked = 0;
    const shown = fields.filter((field, at) => at < limit || (field[3] && marked++ < limit));
    const left = fields.length - shown.length;
    const more = left > 0 && h("tr", h("td", { colspan: isPaired ? 3 : 2 }, button(`${count(left, "more field")}…`, () => draw(limit * 10))));
    fill(body, shown.map((field) => fieldRow(field, isPaired, options)), more);
  };
  draw(FIELDS_SHOWN);
  return h(`table.fields.${isPaired ? "paired" : ""}`, head, body);
}

function fieldRow([path, old, ...rest], isPaired, { values, words }) {
  const [now = old, counts] = rest;
  const sides = isPaired ? [old, now] : [old];
  const cells = sides.map((_, side) => h(`td.${counts ? ["old", "new"][side] : ""}`));
  const draw = (texts) =>
    texts.forEach((text, side) => {
      if (!text) return fill(cells[side], h("i.dim", text === "" ? "(empty)" : "(none)"));
      const marks = rest.length ? changes(text, texts[1 - side] ?? "") : occurrences(text, words);
      const lost = (sides[side].length ?? 0) - text.length;
      fill(cells[side], longText(text, marks, printableLines), lost > 0 && h("i.dim", `and ${count(lost, "more character")}`));
    });
  draw(sides.map((value) => value?.head ?? value));
  if (sides.some((value) => value?.number >= 0)) {
    const whole = async (value) => (value?.number >= 0 && (await values.get(value.number))) || (value?.head ?? value);
    Promise.all(sides.map(whole)).then(draw);
  }
  const kind = counts ? "counts-against" : rest.length ? "ignored" : "";
  return h(`tr.${kind}`, h("th", printable(path), kind === "ignored" && h("small", "not counted")), cells);
}
