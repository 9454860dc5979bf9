// Marks places in texts of any length: where two differ, or where a filter's words are.

import { button, fill, h } from "./dom.js";
import { differences } from "./syntax.js";
import { number } from "./wording.js";

const SHOWN_AT_ONCE = 100_000; // Characters.
const COMPARED_BY_WORDS = 1000;
const [ANCHOR, ANCHORS_TRIED] = [48, [4, 3, 5, 2, 6, 1, 7]]; // Its length, and places in eighths.
const MOST_PARTS = 400;
const WORD = /[\p{L}\p{N}_]/u;

// Returns a mark for each character of `text` that `other` lacks there.
export function changes(text, other, room = { parts: MOST_PARTS }) {
  const most = Math.min(text.length, other.length);
  let [start, tail] = [0, 0];
  while (start < most && text[start] === other[start]) start++;
  while (tail < most - start && text.at(-1 - tail) === other.at(-1 - tail)) tail++;
  const isInWord = (character) => WORD.test(character) || /[\ud800-\udfff]/.test(character);
  for (let left = 24; left && start && isInWord(text[start - 1]); left--) start--;
  for (let left = 24; left && tail && isInWord(text.at(-tail)); left--) tail--;
  const [ours, theirs] = [text, other].map((whole) => whole.slice(start, whole.length - tail));
  const marks = new Uint8Array(text.length);
  if (Math.max(ours.length, theirs.length) <= COMPARED_BY_WORDS) {
    marks.set(differences(ours, theirs), start);
    return marks;
  }
  const cuts = room.parts-- > 0 && anchor(ours, theirs);
  if (cuts) {
    marks.set(changes(ours.slice(0, cuts[0]), theirs.slice(0, cuts[1]), room), start);
    marks.set(changes(ours.slice(cuts[0]), theirs.slice(cuts[1]), room), start + cuts[0]);
    return marks;
  }
  const known = new Set(theirs.split("\n"));
  let at = start;
  for (const line of ours.split("\n")) {
    if (!known.has(line)) marks.fill(1, at, at + line.length);
    at += line.length + 1;
  }
  return marks.includes(1) ? marks : marks.fill(1, start, start + ours.length);
}

// Where a passage stands that each text has just once, so that its two sides can be compared apart.
function anchor(...texts) {
  const shorter = texts[0].length < texts[1].length || (texts[0].length === texts[1].length && texts[0] < texts[1]) ? texts[0] : texts[1];
  for (const eighths of shorter.length > 4 * ANCHOR ? ANCHORS_TRIED : []) {
    const from = Math.floor(((shorter.length - ANCHOR) * eighths) / 8);
    const passage = shorter.slice(from, from + ANCHOR);
    const places = texts.map((text) => text.indexOf(passage));
    if (places.every((at, side) => at >= 0 && !texts[side].includes(passage, at + 1))) return places.map((at) => at + ANCHOR / 2);
  }
  return null;
}

// `words` are a filter's.
export function occurrences(text, words) {
  const marks = new Uint8Array(text.length);
  for (const { value, wanted, isExact } of words) {
    const pattern = new RegExp(value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), isExact ? "g" : "gi");
    if (wanted) for (const { index } of text.matchAll(pattern)) marks.fill(1, index, index + value.length);
  }
  return marks;
}

// Of a very long text, shows what is around the first mark, and more on request.
// `spell` makes a part of it fit to be shown.
export function longText(text, marks, spell) {
  const element = h("pre.long");
  const first = Math.max(0, marks.indexOf(1));
  let start = text.length > SHOWN_AT_ONCE ? Math.max(0, first - SHOWN_AT_ONCE / 10) : 0;
  let end = Math.min(text.length, start + SHOWN_AT_ONCE);
  const more = (left, widen) => left > 0 && button(`${number(left)} more characters…`, () => (widen(), draw()));
  function draw() {
    const pieces = [];
    for (let from = start; from < end; ) {
      const next = marks.subarray(from, end).indexOf(marks[from] ^ 1);
      const to = next < 0 ? end : from + next;
      pieces.push(marks[from] ? h("mark", spell(text.slice(from, to))) : spell(text.slice(from, to)));
      from = to;
    }
    const before = more(start, () => (start = Math.max(0, start - 5 * SHOWN_AT_ONCE)));
    fill(element, before, pieces, more(text.length - end, () => (end = Math.min(text.length, end + 5 * SHOWN_AT_ONCE))));
  }
  draw();
  requestAnimationFrame(() => {
    const mark = element.querySelector("mark");
    if (mark) element.scrollTop = mark.offsetTop - element.clientHeight / 3;
  });
  return element;
}
