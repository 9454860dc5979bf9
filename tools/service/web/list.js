// A list that holds elements only for the rows in sight. It scrolls by itself, since browsers cap
// the height of an element at about a million rows.

import { clamp, coalesced, drag, h, watchLooks } from "./dom.js";
import { bindKeys } from "./keys.js";

export const ROW_HEIGHT = 20;
const SHORTEST_THUMB = 24;
const MARGIN = 2;

export class List {
  count = 0;
  selected = -1;
  top = 0;
  #rows = new Map();
  #layer = h(".layer");
  #thumb = h(".thumb");
  #options;

  // `render(index)` makes a row. `select`, `open` and `scrolled` are optional callbacks.
  constructor(signal, label, options) {
    this.#options = options;
    this.draw = coalesced(() => this.#draw());
    this.refresh = () => {
      this.#rows.clear();
      this.draw();
    };
    const bar = h(".bar", { onpointerdown: (press) => this.#dragThumb(press) }, this.#thumb);
    this.element = h(".list", { role: "listbox", "aria-label": label }, this.#layer, bar);
    this.element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.#layer.addEventListener("pointerdown", (press) => this.#press(press));
    this.#layer.addEventListener("dblclick", () => options.open?.(this.selected));
    watchLooks(this.element, signal, this.draw);
  }

  bindKeys(signal) {
    const page = () => Math.max(1, Math.floor(this.#height / ROW_HEIGHT) - 1);
    const turn = (rows) => {
      this.scrollTo(this.top + rows * ROW_HEIGHT);
      this.select(this.selected + rows);
    };
    bindKeys(signal, [
      ["j ArrowDown", "Next row", () => this.select(this.selected + 1)],
      ["k ArrowUp", "Previous row", () => this.select(this.selected - 1)],
      ["d PageDown", "Next page", () => turn(page())],
      ["u PageUp", "Previous page", () => turn(-page())],
      ["g Home", "First row", () => this.select(0)],
      ["G End", "Last row", () => this.select(this.count - 1)],
    ]);
  }

  // Takes other rows. The new selection stays where the old one was on the screen.
  reset(count, selected) {
    const offset = clamp(this.selected * ROW_HEIGHT - this.top, 0, this.#height - ROW_HEIGHT);
    this.count = count;
    this.scrollTo(selected * ROW_HEIGHT - offset);
    this.select(selected, "stay");
    this.refresh();
  }

  // `how` is "near" to scroll as little as will show the row, "centre", or "stay".
  select(index, how = "near") {
    this.selected = this.count ? clamp(index, 0, this.count - 1) : -1;
    const y = this.selected * ROW_HEIGHT;
    const margin = Math.min(MARGIN * ROW_HEIGHT, this.#height / 3);
    const nearest = clamp(this.top, y + ROW_HEIGHT + margin - this.#height, y - margin);
    if (how === "near") this.scrollTo(nearest);
    else if (how === "centre" && nearest !== this.top) this.scrollTo(y - this.#height / 3);
    this.draw();
    this.#options.select?.(this.selected);
  }

  scrollTo(top) {
    this.top = Math.round(clamp(top, 0, this.#range));
    this.draw();
  }

  get #height() {
    return this.element.clientHeight;
  }

  get #range() {
    return Math.max(0, this.count * ROW_HEIGHT - this.#height);
  }

  #draw() {
    const [height, range] = [this.#height, this.#range];
    this.top = Math.min(this.top, range);
    const first = Math.floor(this.top / ROW_HEIGHT);
    const end = Math.min(this.count, Math.ceil((this.top + height) / ROW_HEIGHT));
    const rows = new Map();
    for (let index = first; index < end; index++) {
      const row = this.#rows.get(index) ?? this.#options.render(index);
      row.setAttribute("role", "option");
      row.setAttribute("aria-selected", index === this.selected);
      rows.set(index, row);
    }
    // Rows that stay are left in place, which keeps any text selected in them.
    const kept = new Set(rows.values());
    for (const row of [...this.#layer.children]) if (!kept.has(row)) row.remove();
    let next = this.#layer.firstChild;
    for (const row of kept) {
      if (row === next) next = next.nextSibling;
      else this.#layer.insertBefore(row, next);
    }
    this.#rows = rows;
    this.#layer.style.transform = `translateY(${first * ROW_HEIGHT - this.top}px)`;

    const length = Math.max(SHORTEST_THUMB, (height * height) / (height + range));
    this.#thumb.hidden = !range;
    this.#thumb.style.height = `${length}px`;
    this.#thumb.style.top = `${range && ((height - length) * this.top) / range}px`;
    this.#options.scrolled?.();
  }

  #wheel(event) {
    if (event.ctrlKey) return;
    event.preventDefault();
    this.scrollTo(this.top + event.deltaY * [1, ROW_HEIGHT, this.#height][event.deltaMode]);
  }

  #press(press) {
    const y = press.clientY - this.element.getBoundingClientRect().top + this.top;
    this.select(Math.floor(y / ROW_HEIGHT), "stay");
    const start = this.top + press.clientY;
    if (press.pointerType === "touch") drag(press, (move) => this.scrollTo(start - move.clientY));
  }

  #dragThumb(press) {
    press.preventDefault();
    const thumb = this.#thumb.getBoundingClientRect();
    const grip = press.target === this.#thumb ? press.clientY - thumb.top : thumb.height / 2;
    const origin = this.element.getBoundingClientRect().top + grip;
    const travel = Math.max(1, this.#height - thumb.height);
    drag(press, (move) => this.scrollTo(((move.clientY - origin) / travel) * this.#range));
  }
}
