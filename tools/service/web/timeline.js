// The process tree, with a lane for each task: its calls, handovers and signals over time.

import { bisect, clamp, coalesced, drag, h, surface, watchLooks } from "./dom.js";
import { bindKeys } from "./keys.js";
import { lanesOf } from "./lanes.js";
import { List, ROW_HEIGHT } from "./list.js";
import { commandLine, count, exitStatus } from "./wording.js";

const AXIS = 20;
const LANES_SHOWN = 13;
const SHORTEST_SPAN = 2000;
const PIXELS_PER_ARROW = 6;
const PADDING = 8;

export class Timeline {
  #canvas = h("canvas");
  #event = -1;

  // `choose(event)` is called for a click on a lane, and `only(task)` for a double click on its name.
  constructor(events, times, signal, { choose, only }) {
    Object.assign(this, { events, times, choose }, lanesOf(events));
    this.length = Math.max(SHORTEST_SPAN, this.lanes.reduce((end, { task }) => Math.max(end, task.end), 0));
    [this.from, this.span] = [0, this.length];
    this.draw = coalesced(() => this.#draw());
    this.tree = new List(signal, "Tasks", {
      render: (index) => this.#label(this.lanes[index]),
      open: (index) => only(this.lanes[index].task.number),
      scrolled: () => this.#draw(),
    });
    this.tree.count = this.lanes.length;
    const legend = ["calls", "handover", "signal", "stop"].map((name) => h(`span.key.${name}`, name));
    this.element = h(".timeline", h(".legend", legend), this.tree.element, h(".chart", this.#canvas));
    this.element.style.height = `${AXIS + ROW_HEIGHT * clamp(this.lanes.length, 2, LANES_SHOWN) + 5}px`;
    this.#canvas.title = "Scroll to zoom, drag to pan, click to go to an event";
    this.#canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.#canvas.addEventListener("pointerdown", (press) => this.#press(press));
    watchLooks(this.#canvas, signal, this.draw);
    const centre = () => clamp(times[this.#event] ?? 0, this.from, this.from + this.span);
    bindKeys(signal, [
      ["+ =", "Zoom in on the selected event", () => this.#zoom(1 / 3, centre())],
      ["-", "Zoom out", () => this.#zoom(3, centre())],
      ["0", "Show the whole run", () => this.#look(0, this.length)],
      ["h ArrowLeft", "Earlier", () => this.#look(this.from - this.span / 4, this.span)],
      ["l ArrowRight", "Later", () => this.#look(this.from + this.span / 4, this.span)],
    ]);
  }

  // Marks an event, and brings it into sight.
  point(event) {
    this.#event = event;
    const time = this.times[event];
    if (time < this.from || time > this.from + this.span) this.#look(time - this.span / 2, this.span);
    this.tree.select(this.byTask.get(this.events.task[event]).index);
  }

  #label({ task, branch, isThread }) {
    const name = task.command ? commandLine(task.command) : isThread ? "(thread)" : "(fork)";
    const title = `${name}\ntask ${task.number}, id ${task.tid}, ${count(task.events, "event")}`;
    return h(
      ".row.lane",
      { title },
      h("span.task", `${task.number}`),
      h("span.branch", branch),
      h(`span.what.${task.command ? "" : "dim"}`, name),
      Boolean(task.status) && h("span.failed", exitStatus(task.status)),
      h("span.dim", `${task.tid}`),
    );
  }

  get #width() {
    return this.#canvas.clientWidth - 2 * PADDING;
  }

  #x(time) {
    return PADDING + ((time - this.from) / this.span) * this.#width;
  }

  #time(x) {
    return this.from + ((x - PADDING) / this.#width) * this.span;
  }

  #y(index) {
    return AXIS + (index + 0.5) * ROW_HEIGHT - this.tree.top;
  }

  #look(from, span) {
    this.span = clamp(span, SHORTEST_SPAN, this.length);
    this.from = clamp(from, 0, this.length - this.span);
    this.draw();
  }

  #zoom(factor, fixed) {
    const span = clamp(this.span * factor, SHORTEST_SPAN, this.length);
    this.#look(fixed - ((fixed - this.from) * span) / this.span, span);
  }

  #wheel(event) {
    event.preventDefault();
    const scale = event.deltaMode ? ROW_HEIGHT : 1;
    this.#look(this.from + (event.deltaX * scale * this.span) / this.#width, this.span);
    this.#zoom(Math.exp((event.deltaY * scale) / 250), this.#time(event.offsetX));
  }

  #press(press) {
    const [from, top] = [this.from, this.tree.top];
    let travel = 0;
    const move = ({ clientX, clientY }) => {
      const [dx, dy] = [clientX - press.clientX, clientY - press.clientY];
      travel = Math.max(travel, Math.hypot(dx, dy));
      this.#look(from - (dx * this.span) / this.#width, this.span);
      this.tree.scrollTo(top - dy);
    };
    const [x, y] = [press.offsetX, press.offsetY];
    drag(press, move, () => travel < 4 && this.#click(x, y));
  }

  #click(x, y) {
    const lane = this.lanes[Math.floor((y - AXIS + this.tree.top) / ROW_HEIGHT)];
    if (!lane?.events.length) return;
    const distance = (event) => Math.abs(this.#x(this.times[event]) - x);
    const nearest = (list) => {
      const at = this.#firstFrom(list, this.#time(x));
      return list.slice(Math.max(0, at - 1), at + 1).sort((a, b) => distance(a) - distance(b))[0];
    };
    const signal = nearest(lane.signals);
    this.choose(signal !== undefined && distance(signal) < 6 ? signal : nearest(lane.events));
  }

  #firstFrom(list, time, low = 0) {
    return bisect(low, list.length, (at) => this.times[list[at]] >= time);
  }

  // Yields x, the first place in `list` and the count, for each column of pixels that has events.
  *#columns(list) {
    let at = this.#firstFrom(list, this.#time(0));
    while (at < list.length) {
      const x = Math.floor(this.#x(this.times[list[at]]));
      if (x > this.#width + 2 * PADDING) return;
      const end = this.#firstFrom(list, this.#time(x + 1), at + 1);
      yield [x, at, end - at];
      at = end;
    }
  }

  #draw() {
    const view = surface(this.#canvas);
    const { pen, width, height, colour } = view;
    if (!width) return;
    pen.textBaseline = "middle";
    this.#drawAxis(view);
    pen.beginPath();
    pen.rect(0, AXIS, width, height);
    pen.clip();
    const first = Math.floor(this.tree.top / ROW_HEIGHT);
    const shown = this.lanes.slice(first, first + Math.ceil(height / ROW_HEIGHT));
    for (const lane of shown) this.#drawCalls(view, lane);
    const handovers = shown.map((lane) => [...this.#columns(lane.handovers)]);
    const hasRoom = handovers.flat().reduce((sum, [, , many]) => sum + many, 0) < width / PIXELS_PER_ARROW;
    shown.forEach((lane, index) => this.#drawHandovers(view, lane, handovers[index], hasRoom));
    for (const lane of shown) this.#drawMarkers(view, lane);
    if (this.#event >= 0) {
      pen.fillStyle = colour("text");
      pen.fillRect(Math.floor(this.#x(this.times[this.#event])), AXIS, 1, height);
    }
  }

  #drawAxis({ pen, width, height, colour }) {
    const rough = (this.span * 110) / width;
    const decade = 10 ** Math.floor(Math.log10(rough));
    const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
    const [unit, scale] = this.length >= 2e9 ? ["s", 1e9] : ["ms", 1e6];
    const digits = Math.max(0, -Math.floor(Math.log10(step / scale) + 1e-9));
    for (let time = Math.ceil(this.from / step) * step; time <= this.from + this.span; time += step) {
      const x = Math.floor(this.#x(time));
      pen.fillStyle = colour("line");
      pen.fillRect(x, 4, 1, height);
      pen.fillStyle = colour("dim");
      pen.fillText(`${(time / scale).toFixed(digits)} ${unit}`, x + 5, AXIS / 2 + 1);
    }
  }

  #drawCalls({ pen, width, colour }, lane) {
    const y = this.#y(lane.index);
    const [start, end] = [lane.task.start, lane.task.end].map((time) => clamp(this.#x(time), -1, width));
    pen.fillStyle = colour("life");
    pen.fillRect(start, y - 6, Math.max(1, end - start), 12);
    const parent = this.byTask.get(lane.task.parent);
    if (parent && start >= 0 && start < width) {
      pen.fillRect(Math.floor(start), this.#y(parent.index) + 6, 1, y - this.#y(parent.index));
    }
    const columns = [...this.#columns(lane.events)];
    const most = columns.reduce((peak, [, , many]) => Math.max(peak, many), 1);
    const [bar, text] = [colour("accent"), colour("text")];
    columns.forEach(([x, at, many], index) => {
      const tall = 5 + (7 * Math.log1p(many)) / Math.log1p(most);
      pen.fillStyle = bar;
      pen.fillRect(x, y + 6 - tall, 1, tall);
      const name = this.events.nameOf(lane.events[at]);
      const room = (columns[index + 1]?.[0] ?? width) - x;
      if (most === 1 && room > 7 * name.length + 8 && this.events.kindOf(lane.events[at]) !== "signal") {
        pen.fillStyle = text;
        pen.fillText(name, x + 5, y + 1);
      }
    });
  }

  #drawHandovers({ pen, colour }, lane, columns, hasRoom) {
    const y = this.#y(lane.index);
    pen.fillStyle = colour("handover");
    for (const [x, at] of columns) {
      const giver = lane.givers[at];
      if (!hasRoom || giver < 0 || giver === lane.index) {
        pen.fillRect(x, y - 9, 1, 3);
        continue;
      }
      const [from, way] = [this.#y(giver), Math.sign(lane.index - giver)];
      pen.fillRect(x, from, 1, y - from);
      pen.fillRect(x - 1, from - 1, 3, 3);
      triangle(pen, x + 0.5, y - 3 * way, 3.5, -6 * way);
    }
  }

  #drawMarkers({ pen, colour }, lane) {
    const y = this.#y(lane.index);
    pen.fillStyle = colour("deleted");
    for (const [x] of this.#columns(lane.stops)) pen.fillRect(x - 2, y - 2, 5, 5);
    const signals = [...this.#columns(lane.signals)];
    signals.forEach(([x, at], index) => {
      const name = this.events.nameOf(lane.signals[at]);
      const length = pen.measureText(name).width + 10;
      const left = x + length > this.#width ? x - length : x + 6;
      const neighbour = signals[left > x ? index + 1 : index - 1]?.[0] ?? Infinity;
      const hasRoom = Math.abs(neighbour - x) > length * (left > x ? 1 : 2) + 4;
      pen.fillStyle = colour("back");
      if (hasRoom) pen.fillRect(left - 2, y - 6, length - 6, 12);
      pen.fillStyle = colour("replaced");
      triangle(pen, x + 0.5, y + 4, 5, -12);
      if (hasRoom) pen.fillText(name, left, y + 1);
    });
  }
}

function triangle(pen, x, tip, halfWidth, rise) {
  pen.beginPath();
  pen.moveTo(x, tip);
  pen.lineTo(x - halfWidth, tip + rise);
  pen.lineTo(x + halfWidth, tip + rise);
  pen.fill();
}
