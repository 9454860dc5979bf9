// One recording: its facts, its tasks over time, and its events.

import { go, refresh, remember, remembered, rememberedNumber } from "./address.js";
import { Refusal, attempt, download, get, partsOf, remove, watch } from "./api.js";
import { bisect, button, fill, h, notice } from "./dom.js";
import { Events } from "./events.js";
import { Query, filterBox, targetFilter } from "./filter.js";
import { contentsAt, subject, waiting } from "./frame.js";
import { bindKeys } from "./keys.js";
import { List } from "./list.js";
import { ending, startButtons } from "./recordings.js";
import { eventText } from "./syntax.js";
import { Tabs, later } from "./tabs.js";
import { Timeline } from "./timeline.js";
import { trafficTab } from "./traffic.js";
import { baseName, commandLine, count, duration, moment, number, printable, size } from "./wording.js";

const LOOK_INTERVAL = 1500;
const MISSING_NAMED = 3;

export async function recordingView(show, signal, id, tab) {
  const recording = await get(`recordings/${id}`, signal);
  const [path, pinned] = [`recordings/${recording.id}`, recording.version ? { version: recording.version } : {}];
  const discard = attempt(async () => {
    if (!confirm(`Delete the recording ${recording.name}?`)) return;
    await remove(`${path}?${new URLSearchParams(pinned)}`);
    go("recordings");
  });
  let fate = null;
  const current = () => {
    if (fate) throw new Refusal(`This recording has been ${fate}.`);
    return recording.id;
  };
  const save = () => download(`${path}/pack`, `${recording.name.replace(/\.pack$/, "")}.pack`, pinned);
  const actions = [
    !recording.error && startButtons(signal, current),
    !recording.error && button("Download", attempt(save)),
    recording.origin === "upload" && button("Delete", discard),
  ];
  const name = printable(recording.name);
  if (recording.error) return show(subject(name, actions), notice(printable(recording.error)));

  const tabs = new Tabs(signal, `${path}/`);
  const [line, state] = [h(".line"), h(".caveats", { role: "status" })];
  const title = [name, h("span.mono.dim", commandLine(recording.command))];
  const warnings = recording.warnings.map((text) => h("p.warning", printable(text)));
  const header = subject(title, actions, line, state, warnings, h(".tabline", tabs.bar));
  const summarize = (facts) => fill(line, summaryOf(facts).map((text) => h("span", text)));
  summarize(recording);
  show(header, tabs.panel);

  let told = null;
  watch(signal, LOOK_INTERVAL, async () => {
    const now = await get(path, signal).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
    const isSame = now && (recording.live ? now.started === recording.started || now.live : now.version === recording.version);
    fate = isSame ? null : now ? "replaced by another of that name" : "deleted";
    const news = JSON.stringify([fate, now?.live, now?.missing]);
    if (news !== told) fill(state, stateOf(recording, now, fate));
    told = news;
    for (const action of header.querySelectorAll(".title button")) action.disabled = Boolean(fate);
  });

  const contents = contentsAt(path, signal, pinned);
  const interim = h(".panel");
  const load = partsOf(`${path}/parts`, signal, (job) => fill(interim, waiting("Indexing its events, once.", job)), pinned);
  const open = async () => {
    await load("events.summary");
    const events = await Events.open(load, "events");
    const times = await events.times();
    // One that is being recorded has grown between the two looks at it.
    const { tasks } = events.summary;
    const seconds = tasks.reduce((end, task) => Math.max(end, task.end), 0) / 1e9;
    summarize({ ...recording, events: events.count, tasks: tasks.length, processes: new Set(tasks.map(({ pid }) => pid)).size, seconds });
    return [events, times];
  };
  let opening = null;
  const events = (shown) => later(shown, (opening ??= open()), interim, (found) => new EventsView(...found, contents, shown).element);
  const exchanges = trafficTab(contents, { roles: [], reveal: (at) => tabs.choose("events", { at }) });
  const all = { events: { title: "Events", show: events }, exchanges: { title: "Exchanges", show: exchanges } };
  tabs.set(all, tab, /^\d+$/.test(tab) ? { at: tab } : undefined);
}

// Says how the recording is `now`, where that is not as the page shows it, or is amiss.
function stateOf(recording, now, fate) {
  const again = (label) => button(label, refresh);
  if (fate) return h("p.warning", `This recording has been ${fate}. The page shows it as it was. `, now && again("Open the new one"));
  const { missing = [] } = now;
  const named = missing.slice(0, MISSING_NAMED).map(printable).join(", ") + (missing.length > MISSING_NAMED ? ", …" : "");
  const growth = now.live ? "It is still being recorded." : "It has ended since this page opened it.";
  return [
    recording.live && h("p.warning", `${growth} The page shows it as it was when opened. `, again("Show the rest")),
    missing.length > 0 && h("p.warning", `It lacks ${count(missing.length, "stored file")}, so it cannot be replayed: ${named}`),
  ];
}

function summaryOf(recording) {
  const [system, host, release] = recording.uname;
  return [
    count(recording.events, "event"),
    `${count(recording.tasks, "task")} in ${recording.processes} process${recording.processes === 1 ? "" : "es"}`,
    `${ending(recording)} ${recording.live ? "for" : "after"} ${duration(recording.seconds)}`,
    size(recording.size),
    moment(Date.parse(recording.started) / 1000),
    printable(`${host}, ${system} ${release}`),
    recording.mutated ? "saved replay" : `${recording.recorder} recorder${recording.chaos ? ", chaos" : ""}`,
  ];
}

class EventsView {
  #details = h(".details");
  #tally = h("span.tally");
  #words = [];
  #isStarted = false;

  constructor(events, times, contents, signal) {
    Object.assign(this, { events, times, contents, signal });
    const [{ q }, at] = [remembered(), rememberedNumber("at")];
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
      contents,
      sides: [events],
      parse: (text) => new Query(text, []),
      apply: async (query, stopped, advance) => {
        let done = 0;
        const marks = await query.marks(events, stopped, (more) => advance((done += more) / events.count));
        if (stopped.aborted) return;
        this.#words = query.words;
        query.keepPlace(this.kept[this.list.selected] ?? 0, (event) => this.#keep(marks, event));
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
    this.#keep(new Uint8Array(events.count).fill(1), 0);
    requestAnimationFrame(() => {
      if (signal.aborted) return;
      this.#isStarted = true;
      if (at !== undefined) this.reveal(at);
      if (q) this.filter.set(q);
    });
  }

  async reveal(event) {
    event = Math.min(event, this.events.count - 1);
    if (event >= 0 && this.kept[this.#indexOf(event)] !== event) await this.filter.lift(event);
    this.list.select(this.#indexOf(event), "centre");
  }

  #indexOf(event) {
    return bisect(0, this.kept.length, (index) => this.kept[index] >= event);
  }

  // Returns the event that is then selected.
  #keep(marks, selected) {
    const kept = new Int32Array(marks.length);
    let length = 0;
    for (let event = 0; event < marks.length; event++) if (marks[event]) kept[length++] = event;
    this.kept = kept.subarray(0, length);
    fill(this.#tally, length < marks.length && `${number(length)} of `, count(marks.length, "event"));
    this.list.reset(length, this.#indexOf(selected));
    return this.kept[this.list.selected] ?? 0;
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
    if (this.#isStarted && !this.signal.aborted) remember({ at: this.kept[this.list.selected] });
    if (this.list.selected < 0) return fill(this.#details, h("p.dim", "No event passes the filter."));
    const { events } = this;
    const event = this.kept[this.list.selected];
    const [target, task] = [events.targetOf(event), events.task[event]];
    const narrow = (label, filter) => button(label, () => this.filter.set(filter));
    const line = events.peek(event, this.#describe);
    const data = this.contents.whole([[events, event, line]], this.#words);
    this.timeline.point(event);
    fill(
      this.#details,
      h("dl", h("dt", "event"), h("dd.number", `${event}`), h("dd.whole", eventText(line), data)),
      h(
        ".actions",
        target !== "" && narrow(`Only ${printable(baseName(target))}`, targetFilter(target)),
        narrow(`Only task ${task}`, `task:${task}`),
        narrow(`Only ${events.nameOf(event)}`, `call:"${events.nameOf(event)}"`),
      ),
    );
  };
}
