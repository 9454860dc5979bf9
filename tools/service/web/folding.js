// Decides which rows of a diff are shown, and folds the others into gaps.

import { bisect } from "./dom.js";

const CONTEXT = 3;
const FEW = 10; // Replacements of one call may each have other bytes, so this many are never folded.

export class Folding {
  // `kept` holds the rows that pass the filter, and `opened` marks those that must be shown.
  // `mode` is "folded" (each change once), "changes" (every time) or "all".
  constructor(diff, kept, mode, opened) {
    const { change } = diff;
    this.kept = kept;
    this.repeats = new Int32Array(change.reduce((a, b) => Math.max(a, b), 0) + 1);
    this.firstOf = new Int32Array(this.repeats.length);
    this.changesBefore = new Int32Array(kept.length + 1);
    this.isListed = new Uint8Array(this.repeats.length); // Each of its repeats is shown.
    for (let at = kept.length - 1; at >= 0; at--) {
      const id = change[kept[at]];
      if (id) this.repeats[id]++;
      this.firstOf[id] = kept[at];
    }
    this.repeats.forEach((many, id) => (this.isListed[id] = many && many <= FEW && diff.edit(this.firstOf[id]) === "replaced"));
    const shown = new Uint8Array(kept.length).fill(mode === "all");
    for (let at = 0; at < kept.length; at++) {
      const id = change[kept[at]];
      this.changesBefore[at + 1] = this.changesBefore[at] + (id > 0);
      shown[at] |= opened[kept[at]];
      if (!id) continue;
      const isShown = this.firstOf[id] === kept[at] || this.isListed[id] || mode === "changes";
      if (isShown) shown.fill(1, Math.max(0, at - CONTEXT), at + CONTEXT + 1);
    }
    if (!this.changeCount) shown.fill(1);

    // Each item starts at a place in `kept`, and ends where the next starts. A gap has several rows.
    const starts = new Int32Array(kept.length + 1);
    this.count = 0;
    for (let at = 0; at < kept.length; at++) {
      if (shown[at] || !at || shown[at - 1]) starts[this.count++] = at;
    }
    starts[this.count] = kept.length;
    this.starts = starts;
  }

  get changeCount() {
    return this.changesBefore[this.kept.length];
  }

  // The row of an item, or the first row of a gap.
  row(item) {
    return this.kept[this.starts[item]];
  }

  // Returns the rows of a gap and how many are changes, or null for a single row.
  gap(item) {
    const [start, end] = [this.starts[item], this.starts[item + 1]];
    if (end - start <= 1) return null;
    const changes = this.changesBefore[end] - this.changesBefore[start];
    return { rows: this.kept.subarray(start, end), changes };
  }

  // The place in `kept` of `row`, or of the nearest row after it.
  place(row) {
    return Math.min(this.kept.length - 1, bisect(0, this.kept.length, (at) => this.kept[at] >= row));
  }

  itemAt(row) {
    const place = this.place(row);
    return bisect(0, this.count, (item) => this.starts[item] > place) - 1;
  }
}
