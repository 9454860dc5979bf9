// Each changed output, next to the input that came before its first difference.

import { button, fill, h, notice } from "./dom.js";
import { differences, eventText, markedLines } from "./syntax.js";
import { count, exitStatus, number, printable, size } from "./wording.js";

const EXCERPT = 80; // How much of an output a report gives, from its first difference on.

// `roles` names the two sides. With a `diff`, `reveal(row)` shows a row of its log.
// `action(output)` may give a button that leads to the rest of an output.
export function outputsView({ outputs, changed, exit, effects = [], roles, diff, reveal, action }) {
  const cards = [...grouped(outputs).values()].map(([first, ...alike]) => {
    const card = (output) => outputCard(output, roles, diff, reveal, action);
    if (!alike.length) return card(first);
    const summary = h("summary", `${count(alike.length, `more ${first.kind}`)} with a first difference like this`);
    const more = h("details", summary);
    more.addEventListener("toggle", () => fill(more, summary, alike.map(card)), { once: true });
    return [card(first), more];
  });
  const exitCard =
    exit.recorded !== exit.replayed &&
    h(
      "article.output",
      h("header", h("b", "The exit status")),
      h(
        ".panes",
        pane("", []),
        pane(roles[0], h("mark", exitStatus(exit.recorded)), "old"),
        pane(roles[1], h("mark", exitStatus(exit.replayed)), "new"),
      ),
    );
  const unlisted = changed - outputs.length;
  return h(
    ".outputs",
    exitCard,
    effects.map(({ text }) => h("article.output", h("header", h("b", printable(text))))),
    cards,
    unlisted > 0 && h("p.dim", `The JSON has ${count(unlisted, "more changed output")}.`),
    !exitCard && !effects.length && !outputs.length && notice("No output that was compared has changed."),
  );
}

// Outputs of one kind whose first differing words are the same, as when every reply changes alike.
function grouped(outputs) {
  const groups = new Map();
  for (const output of outputs) {
    const { recorded = "", replayed = "" } = output.difference ?? {};
    const words = [recorded, replayed].map((text) => text.match(/^\s*\S*/)[0]);
    const key = JSON.stringify([output.kind, output.decides, output.note, words]);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(output);
  }
  return groups;
}

function outputCard(output, roles, diff, reveal, action) {
  const { kind, name, difference, note, row } = output;
  const sizes = [output.recorded_size, output.replayed_size].map((bytes) => (bytes == null ? "none" : size(bytes)));
  if (output.role && !difference && output.replayed_size == null) sizes.pop(); // Steady replays do not measure it.
  const header = h(
    "header",
    h("span.badge", kind),
    kind !== "stdout" && kind !== "stderr" && h("b.mono", printable(name)),
    h("span.dim", difference && `first differs at byte ${number(difference.offset)} · `, sizes.join(" → ")),
    note && h("span", printable(note)),
    !output.decides && h("span.badge", "not in the verdict"),
    h(".actions", [action?.(output)], diff && row != null && button("Show in the log", () => reveal(row))),
  );
  if (!difference) return h("article.output", header);
  // An exchange has both answers from their starts; a difference, only what surrounds it.
  const { before: lead = "", recorded, replayed } = output.exchange ?? difference;
  const cuts = [recorded, replayed].map((text) => (output.exchange ? text.endsWith("...") : text.length >= EXCERPT));
  const texts = [recorded, replayed].map((text) => spelled(output.exchange ? text.replace(/\.{3}$/, "") : text));
  const sides = texts.map((text, side) => {
    const marks = differences(text, texts[1 - side], side ? cuts.toReversed() : cuts);
    const rest = text ? markedLines(text, marks) : h("i.dim", "(ends here)");
    const content = [h("span.dim", spelled(lead)), rest, cuts[side] && h("span.dim", "…")];
    return pane(roles[side], content, ["old", "new"][side]);
  });
  return h("article.output", header, h(".panes", inputPane(output, diff), sides));
}

// A file is compared by its final contents, so its input comes from its first changed write.
function inputPane({ exchange, difference, row }, diff) {
  const request = exchange?.request ?? difference.input;
  if (request) return pane("input", markedLines(spelled(request)));
  const { events, event } = diff && row != null ? diff.eventOf(row) : {};
  const input = events ? events.inputBefore(event) : -1;
  if (input < 0) return pane("input", h("i.dim", "(none known)"));
  const place = h("span");
  events.text(input).then((text) => fill(place, eventText(text)));
  return pane("input before the first changed write", place);
}

function pane(title, content, style = "") {
  return h(`section.${style}`, h("h3", title), h("pre", [content]));
}

// A newline both shows, since it may be the difference, and breaks the line.
function spelled(text) {
  return text.split("\n").map(printable).join("\\n\n");
}
