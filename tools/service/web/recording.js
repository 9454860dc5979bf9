// One recording: its facts, its tasks over time, and its events.

import { attempt, download, get, partsOf, remove } from "./api.js";
import { bisect, button, fill, h, notice } from "./dom.js";
import { Events } from "./events.js";
import { filterBox, targetFilter } from "./filter.js";
import { go, subject, waiting } from "./frame.js";
import { bindKeys } from "./keys.js";
import { List } from "./list.js";
import { ending, startButtons } from "./recordings.js";
import { eventText } from "./syntax.js";
import { Timeline } from "./timeline.js";
import { baseName, commandLine, count, duration, moment, number, printable, size } from "./wording.js";

export async function recordingView(show, signal, id, start) {
  const path = `recordings/${id}`;
  const recording = await get(path, signal);
  const discard = attempt(async () => {
    if (!confirm(`Delete the recording ${recording.name}?`)) return;
    await remove(path);
    go("recordings");
  });
  const actions = [
    !recording.error && startButtons(signal, () => recording.id),
    !recording.error && button("Download", attempt(() => download(`${path}/pack`, `${recording.name}.pack`))),
    recording.origin === "upload" && button("Delete", discard),
  ];
  const name = printable(recording.name);
  if (recording.error) return show(subject(name, actions), notice(printable(recording.error)));

  const title = [name, h("span.mono.dim", commandLine(recording.command))];
  const warnings = recording.warnings.map((text) => h("p.warning", printable(text)));
  const header = subject(title, actions, h(".line", summaryOf(recording).map((text) => h("span", text))), warnings);
  const load = partsOf(path, signal, (job) => show(header, waiting("Indexing its events, once.", job)));
  await load("events.summary");
  const events = await Events.open(load, "events");
  const view = new EventsView(events, await events.times(), signal);
  show(header, view.element);
  view.reveal(Number(start) || 0);
}

function summaryOf(recording) {
  const [system, host, release] = recording.uname;
  return [
    count(recording.events, "event"),
    `${count(recording.tasks, "task")} in ${recording.processes} process${recording.processes === 1 ? "" : "es"}`,
    `${ending(recording)} after ${duration(recording.seconds)}`,
    size(recording.size),
    moment(Date.parse(recording.started) / 1000),
    printable(`${host}, ${system} ${release}`),
    recording.mutated ? "saved replay" : `${recording.recorder} recorder${recording.chaos ? ", chaos" : ""}`,
  ];
}

class EventsView {
  #details = h(".details");
  #tally = h("span.tally");

  constructor(events, times, signal) {
    Object.assign(this, { events, times });
    this.timeline = new Timeline(events, times, signal, {
      choose: (event) => this.reveal(event),
      only: (task) => this.filter.set(`task:${task}`),
    });
    this.list = new List(signal, "Events", {
      render: (index) => this.#render(this.kept[index]),
      select: () => this.#describe(),
    });
    this.filter = filterBox({
      signal,
      apply: async (query, stopped, advance) => {
        let done = 0;
        const marks = await query.marks(events, stopped, (more) => advance((done += more) / events.count));
        if (!stopped.aborted) this.#keep(marks);
      },
      go: (event) => this.reveal(event),
    });
    const toolbar = h(".toolbar", this.filter.element, this.#tally);
    this.element = h(".log", this.timeline.element, toolbar, this.list.element, this.#details);
    this.element.style.setProperty("--digits", `${`${events.count}`.length}ch`);
    this.list.bindKeys(signal);
    bindKeys(signal, [
      ["s", "Next signal", () => this.#next("signal", 1)],
      ["S", "Previous signal", () => this.#next("signal", -1)],
      ["o", "Next handover", () => this.#next("own", 1)],
      ["O", "Previous handover", () => this.#next("own", -1)],
    ]);
    this.#keep(new Uint8Array(events.count).fill(1));
  }

  reveal(event) {
    this.list.select(this.#indexOf(event), "centre");
  }

  #indexOf(event) {
    return bisect(0, this.kept.length, (index) => this.kept[index] >= event);
  }

  #keep(marks) {
    const selected = this.kept?.[this.list.selected] ?? 0;
    const kept = new Int32Array(marks.length);
    let length = 0;
    for (let event = 0; event < marks.length; event++) if (marks[event]) kept[length++] = event;
    this.kept = kept.subarray(0, length);
    fill(this.#tally, length < marks.length && `${number(length)} of `, count(marks.length, "event"));
    this.list.reset(length, this.#indexOf(selected));
  }

  #next(kind, step) {
    for (let index = this.list.selected + step; index >= 0 && index < this.kept.length; index += step) {
      if (this.events.kindOf(this.kept[index]) === kind) return this.list.select(index, "centre");
    }
  }

  #render(event) {
    return h(
      ".row.side",
      h("span.number", `${event}`),
      h("span.time", (this.times[event] / 1e9).toFixed(6)),
      h("span.task", { title: "Task" }, `${this.events.task[event]}`),
      h("span.sign"),
      eventText(this.events.peek(event, this.list.refresh)),
    );
  }

  #describe = () => {
    if (this.list.selected < 0) return fill(this.#details, h("p.dim", "No event passes the filter."));
    const { events } = this;
    const event = this.kept[this.list.selected];
    const [target, task] = [events.targetOf(event), events.task[event]];
    const narrow = (label, filter) => button(label, () => this.filter.set(filter));
    this.timeline.point(event);
    fill(
      this.#details,
      h("dl", h("dt", "event"), h("dd.number", `${event}`), h("dd.whole", eventText(events.peek(event, this.#describe)))),
      h(
        ".actions",
        target !== "" && narrow(`Only ${printable(baseName(target))}`, targetFilter(target)),
        narrow(`Only task ${task}`, `task:${task}`),
        narrow(`Only ${events.nameOf(event)}`, `call:"${events.nameOf(event)}"`),
      ),
    );
  };
}
