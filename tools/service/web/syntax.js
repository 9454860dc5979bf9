// Colours the text of an event, and marks the words in which two texts differ.

import { h } from "./dom.js";

const PIECES = /(^\w+(?=\())|("(?:[^"\\]|\\.)*"(?:\.\.\.)?)|((?<=\d)<[^>]*>|\{[^}]*\})|(0x[\da-f]+)/g;
const STYLES = ["", "call", "string", "target", "dim"];
const WORDS = /\\x[\da-f]{2}|\\.|\w{1,24}|[^]/gu;
const MOST_WORD_PAIRS = 1_000_000;

// Returns a mark for each character of `text` that is in a word which `other` lacks there.
// `cuts` says of each whether it is only a beginning, so that nothing is known beyond it.
export function differences(text, other, cuts = [false, false]) {
  const [ours, theirs] = [text, other].map((whole, side) => {
    const words = whole.match(WORDS) ?? [];
    return cuts[side] && words.length > 1 ? words.slice(0, -1) : words;
  });
  const marks = new Uint8Array(text.length);
  if (ours.length * theirs.length > MOST_WORD_PAIRS) return marks;
  // The fewest characters that must be marked, on both sides, from each pair of places on.
  const width = theirs.length + 1;
  const least = new Int32Array((ours.length + 1) * width);
  const isOver = (i, j) => (i === ours.length && (cuts[0] || j === theirs.length)) || (j === theirs.length && cuts[1]);
  const skipOurs = (i, j) => (i < ours.length ? least[(i + 1) * width + j] + ours[i].length : Infinity);
  const skipTheirs = (i, j) => (j < theirs.length ? least[i * width + j + 1] + theirs[j].length : Infinity);
  for (let i = ours.length; i >= 0; i--) {
    for (let j = theirs.length; j >= 0; j--) {
      if (isOver(i, j)) continue;
      const isPair = ours[i] === theirs[j];
      least[i * width + j] = isPair ? least[(i + 1) * width + j + 1] : Math.min(skipOurs(i, j), skipTheirs(i, j));
    }
  }
  for (let i = 0, j = 0, offset = 0; !isOver(i, j); ) {
    if (ours[i] === theirs[j]) j++;
    else if (skipTheirs(i, j) < skipOurs(i, j)) {
      j++;
      continue;
    } else marks.fill(1, offset, offset + ours[i].length);
    offset += ours[i++].length;
  }
  // A lone space or comma that happens to agree would only cut a difference into pieces.
  return marks.map((mark, at) => mark || (marks[at - 1] && marks[at + 1]) || 0);
}

// Returns spans for `text`. `styles` has an index into STYLES for each character.
function marked(text, marks, styles, start = 0, end = text.length) {
  const spans = [];
  for (let from = start, to = start + 1; from < end; to++) {
    if (to < end && marks?.[to] === marks?.[from] && styles?.[to] === styles?.[from]) continue;
    const [style, piece] = [STYLES[styles?.[from] ?? 0], text.slice(from, to)];
    spans.push(marks?.[from] || style ? h(`${marks?.[from] ? "mark" : "span"}.${style}`, piece) : piece);
    from = to;
  }
  return spans;
}

// Returns spans for a text of several lines, with the escapes at their ends dimmed.
export function markedLines(text, marks) {
  const styles = new Uint8Array(text.length);
  for (const end of text.matchAll(/(\\r)?\\n$/gm)) {
    styles.fill(STYLES.indexOf("dim"), end.index, end.index + end[0].length);
  }
  return marked(text, marks, styles);
}

// An event's call and its result, apart, so that a long call cannot push the result out of sight.
export function eventText(text, other) {
  if (text === undefined) return h("span.event.pending", "…");
  const styles = new Uint8Array(text.length);
  for (const piece of text.matchAll(PIECES)) {
    const style = piece.findIndex((group, index) => index && group !== undefined);
    styles.fill(style, piece.index, piece.index + piece[0].length);
  }
  const marks = other === undefined ? null : differences(text, other);
  const end = text.includes(") = ") ? text.lastIndexOf(") = ") + 1 : text.length;
  const kind = { "-": "signal", "[": "own" }[text[0]] ?? "";
  const failed = text.startsWith(" = -1 E", end) ? "failed" : "";
  return h(
    `span.event.${kind}`,
    h("span.what", marked(text, marks, styles, 0, end)),
    h(`span.result.${failed}`, marked(text, marks, null, end)),
  );
}
