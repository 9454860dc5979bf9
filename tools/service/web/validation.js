// A validation: the table of recordings against releases, above the selected result.

import { remember, rememberedNumber } from "./address.js";
import { Refusal, attempt, get } from "./api.js";
import { eventCounts } from "./diff.js";
import { button, clamp, fill, h } from "./dom.js";
import { exchangeShare, exchangesView, findingCount } from "./exchanges.js";
import { saveButton, unfinished } from "./exploration.js";
import { allowed, startJob } from "./forms.js";
import { badge, progressBar } from "./frame.js";
import { follow, inputNotices, jobHeader, nameIn, recordingLink } from "./jobs.js";
import { bindKeys } from "./keys.js";
import { outputsView } from "./outputs.js";
import { caveats } from "./warnings.js";
import { count, duration, printable, size } from "./wording.js";

const OUTCOMES = {
  same: "same",
  differs: "differs",
  "does-not-start": "no start",
  crashes: "crashes",
  hangs: "hangs",
  unused: "unused",
  undecided: "undecided",
};

export async function validationView(show, signal, id) {
  const path = `validations/${id}`;
  const progress = h(".line");
  let matrix;
  const update = async (job) => {
    fill(progress, progressBar(job));
    matrix.show(await get(`${path}/table`, signal), job);
  };
  const restate = (job) => show(jobHeader(job, null, progress), (matrix ??= new Matrix(job, signal)).element);
  const job = await follow(path, signal, restate, update);
  matrix ??= new Matrix(job, signal);
  const isDone = job.state === "done";
  show(jobHeader(job, isDone && saveButton("JSON", `${path}/report`, `${id}.json`), inputNotices(job, signal)), !isDone && unfinished(job), matrix.element);
  await update(job);
}

class Matrix {
  #table = h(".matrix");
  #details = h(".page");
  #cells = new Map();
  #shown = null;
  #place = null;

  constructor(job, signal) {
    Object.assign(this, { job, recordings: job.request.recordings, candidates: job.request.candidates });
    this.#place = ["recording", "release"].map(rememberedNumber);
    this.isPinned = !this.#place.includes(undefined);
    this.element = h(".panel", this.#table, this.#details);
    const move = (down, right) => () => this.#select(this.#place[0] + down, this.#place[1] + right, true);
    bindKeys(signal, [
      ["h ArrowLeft", "Previous release", move(0, -1)],
      ["l ArrowRight", "Next release", move(0, 1)],
      ["k ArrowUp", "Previous recording", move(-1, 0)],
      ["j ArrowDown", "Next recording", move(1, 0)],
      ["Enter", "Explore this pair", (event) => this.#explore(event)],
    ]);
  }

  show(cells, job) {
    const shown = `${cells.length} ${job.state}`;
    if (shown === this.#shown) return;
    [this.#shown, this.job] = [shown, job];
    this.#cells = new Map(cells.map((cell) => [`${cell.recording}\0${cell.candidate}`, cell]));
    const labels = distinguishing(this.candidates.map(({ name }) => name));
    const names = this.recordings.map((path) => nameIn(job.request, path));
    if (new Set(names).size < names.length) names.splice(0, Infinity, ...distinguishing(this.recordings));
    const head = this.candidates.map(({ name }, column) => h("th", { title: printable(name) }, printable(labels[column])));
    const rows = this.recordings.map((path, row) => {
      const first = this.candidates.findIndex((_, column) => this.#cell(row, column)?.verdict === "different-output");
      return h(
        "tr",
        h("th", { title: printable(path) }, recordingLink(job, path, printable(names[row]))),
        this.candidates.map((_, column) => this.#render(row, column)),
        h("td.first", first >= 0 && printable(labels[first])),
      );
    });
    fill(this.#table, h("table", h("thead", h("tr", h("th"), head, h("th.first", "first to differ"))), h("tbody", rows)));
    if (!this.isPinned) this.#place = this.#firstOfNote();
    this.#select(...this.#place);
  }

  #cell(row, column) {
    return this.#cells.get(`${this.recordings[row]}\0${this.candidates[column].name}`);
  }

  #firstOfNote() {
    const places = this.recordings.flatMap((_, row) => this.candidates.map((_, column) => [row, column]));
    return places.find((place) => (this.#cell(...place)?.outcome ?? "same") !== "same") ?? [0, 0];
  }

  #render(row, column) {
    const cell = this.#cell(row, column);
    const events = { onclick: () => this.#select(row, column, true), ondblclick: () => this.#explore() };
    return h(`td.cell.${cell?.outcome ?? "pending"}`, events, cell ? (OUTCOMES[cell.outcome] ?? cell.outcome) : "·", cell?.ignored > 0 && h("small", ` (${size(cell.ignored)} ignored)`));
  }

  #select(row, column, byUser) {
    this.isPinned ||= byUser;
    [row, column] = this.#place = [clamp(row, 0, this.recordings.length - 1), clamp(column, 0, this.candidates.length - 1)];
    if (byUser) remember({ recording: row, release: column });
    this.#table.querySelectorAll(".cell").forEach((element, index) => {
      const isSelected = index === row * this.candidates.length + column;
      element.setAttribute("aria-selected", isSelected);
      if (isSelected && byUser) element.scrollIntoView({ block: "nearest", inline: "nearest" });
    });
    const cell = this.#cell(row, column);
    const pair = h("b.mono", printable(`${nameIn(this.job.request, this.recordings[row])} × ${this.candidates[column].name}`));
    const explore = h(".actions", button("Explore", () => this.#explore(), "Replay it again, with its log and search (Enter)"));
    if (!cell) return fill(this.#details, h(".title", pair, h("span.dim", "has no result"), explore));
    const differing = cell.differing > 0 && `${count(cell.differing, "output")} changed`;
    const ignored = cell.ignored > 0 && `${count(cell.ignored, "byte")} ignored`;
    const notes = [exchangeShare(cell.exchanges), differing, ignored, duration(cell.seconds), cell.worker].filter(Boolean).join(" · ");
    const roles = ["recorded", "replayed"];
    fill(
      this.#details,
      h(".title", badge(cell.outcome), pair, eventCounts(cell.events), h("span.dim", notes), explore),
      caveats(cell),
      findingCount(cell) > 0 && exchangesView(cell),
      cell.verdict === "different-output" && outputsView({ ...cell, changed: cell.differing, roles }),
    );
  }

  #explore = attempt(async () => {
    const { env, command, only, ignore, ignore_field, show_secrets, timeout, limits } = this.job.request;
    const [recording, { swap }] = [this.recordings[this.#place[0]], this.candidates[this.#place[1]]];
    const { outdated } = await get(`validations/${this.job.id}?report=false`);
    const stale = outdated.find(({ path }) => path === recording || swap.some((text) => text.endsWith(`=${path}`)));
    if (stale) throw new Refusal(`${stale.name} has been ${stale.fate} since this validation ran, so this pair cannot be replayed again.`);
    await startJob("exploration", { recording, swap, env, command, only, ignore, ignore_field, show_secrets, timeout, limits: await allowed(limits) });
  });
}

// Drops the directories that all the paths start or end with.
function distinguishing(paths) {
  const parts = paths.map((path) => path.split("/"));
  const agree = (at) => parts.every((part) => part.length > 1 && part.at(at) === parts[0].at(at));
  while (agree(0)) for (const part of parts) part.shift();
  while (agree(-1)) for (const part of parts) part.pop();
  return parts.map((part) => part.join("/"));
}
