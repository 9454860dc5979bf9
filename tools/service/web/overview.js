// A strip that shows where the changes lie in the whole of a diff.

import { clamp, coalesced, drag, h, surface, watchLooks } from "./dom.js";

const DRAWN = ["replaced", "added", "deleted"];

// `go(row)` is called when the strip is pressed.
export function overview(diff, signal, go) {
  const canvas = h("canvas");
  const cursor = h(".cursor");
  const onpointerdown = (press) => {
    const { left, width } = canvas.getBoundingClientRect();
    const row = (event) => Math.floor(clamp((event.clientX - left) / width, 0, 1) * (diff.count - 1));
    drag(press, (move) => go(row(move)));
  };
  const element = h(".overview", { onpointerdown, title: "The changes, along the whole log" }, canvas, cursor);
  let kept = new Int32Array();

  const draw = coalesced(() => {
    const { pen, width, height, colour } = surface(canvas);
    const bins = clamp(Math.floor(width / 3), 1, diff.count);
    const counts = Object.fromEntries(DRAWN.map((edit) => [edit, new Int32Array(bins)]));
    for (const row of kept) {
      if (diff.change[row]) counts[diff.edit(row)][Math.floor((row * bins) / diff.count)]++;
    }
    // Each kind has a band of its own, so that one rare change shows among many of another kind.
    const present = DRAWN.filter((edit) => counts[edit].some(Boolean));
    const band = (height - 2) / present.length;
    present.forEach((edit, index) => {
      const most = counts[edit].reduce((a, b) => Math.max(a, b));
      pen.fillStyle = colour(edit);
      counts[edit].forEach((value, bin) => {
        const tall = value && Math.max(2, ((band - 2) * value) / most);
        pen.fillRect((bin * width) / bins, (index + 1) * band - tall, width / bins - 1, tall);
      });
    });
  });
  watchLooks(element, signal, draw);

  return {
    element,
    show(rows) {
      kept = rows;
      draw();
    },
    point(row) {
      cursor.style.left = `${(100 * (row + 0.5)) / diff.count}%`;
    },
  };
}
