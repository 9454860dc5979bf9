// The list of jobs, and the header that each job's view has.

import { go } from "./address.js";
import { attempt, get, poll, post, remove, watch } from "./api.js";
import { button, fill, h } from "./dom.js";
import { diffForm, replayForm } from "./forms.js";
import { badge, link, progressBar, subject } from "./frame.js";
import { startButtons } from "./recordings.js";
import { Table } from "./table.js";
import { baseName, commandLine, count, duration, moment, printable, size } from "./wording.js";

const JOBS_LISTED = 500;
const LOOK_INTERVAL = 2000;

export async function jobsView(show, signal) {
  const table = new Table(signal, {
    columns: {
      State: (job) => (job.state === "running" ? progressBar(job) : badge(job.verdict ?? job.state)),
      Kind: (job) => link(pathOf(job), job.kind),
      "Recording.mono.name": recordingNames,
      "Changes.mono.wide": (job) => (job.error ? h("span.failed", printable(job.error)) : changesOf(job).join("  ")),
      "Took.figure.minor": ({ started, ended }) => started && ended && duration(ended - started),
      "Created.dim.minor": ({ created }) => moment(created),
    },
    open: (job) => go(pathOf(job)),
    empty: "No jobs yet. Explore a recording with a change, or validate it against releases.",
  });
  show(subject("Jobs", startButtons(signal, () => undefined)), h(".page.flush", table.element));
  await poll(signal, 1000, async () => table.show(await get(`jobs?limit=${JOBS_LISTED}`, signal)));
}

export function pathOf(job) {
  return `${job.kind}s/${job.id}`;
}

export function isActive(job) {
  return job.state === "queued" || job.state === "running";
}

function recordingNames({ request, recordings }) {
  if (request.names) return printable(request.names.join(" → "));
  const paths = Object.keys(recordings);
  return paths.length > 2 ? count(paths.length, "recording") : printable(paths.map((path) => nameIn(request, path)).join(", "));
}

// The name that one of a job's recordings had when it was asked for.
export function nameIn(request, path) {
  return request.labels?.[path] ?? baseName(path);
}

// A link to one of a job's recordings, unless another has taken its place.
export function recordingLink({ recordings, outdated = [] }, path, text, rest = "") {
  return outdated.some((one) => one.path === path) ? h("span", text) : link(`recordings/${recordings[path]}${rest}`, text);
}

// Says which of an ended job's inputs have been replaced or deleted, and keeps `job.outdated` true.
export function inputNotices(job, signal) {
  const element = h(".caveats", { role: "status" });
  let shown = "";
  const draw = () => {
    const texts = job.outdated.map(({ kind, name, fate }) => {
      const what = `${kind === "swap" ? "The swapped file" : "The recording"} ${printable(name)}`;
      return `${what} has been ${fate} since this ${job.kind} ran.${fate === "replaced" ? " These results are of the earlier one." : ""}`;
    });
    if (`${texts}` !== shown) fill(element, texts.map((text) => h("p.warning", text)));
    shown = `${texts}`;
    const stale = job.outdated.map(({ path }) => `a[href^="#/recordings/${job.recordings[path]}"]`);
    if (stale.length) for (const anchor of document.querySelectorAll(`main :is(${stale})`)) anchor.removeAttribute("href");
  };
  draw();
  watch(signal, LOOK_INTERVAL, async () => {
    ({ outdated: job.outdated } = await get(`${pathOf(job)}?report=false`, signal));
    draw();
  });
  return element;
}

// The request as the command's options, with paths cut to their last part unless `whole`.
function changesOf({ request }, whole) {
  const { each = [], swap = [], env = [], only = [], ignore = [], ignore_field: fields = [], command = [] } = request;
  const brief = (text) => (whole ? text : text.split("=").map(baseName).join("="));
  const options = { each: each.map(brief), swap: swap.map(brief), env, only, ignore, "ignore-field": fields };
  const words = Object.entries(options).flatMap(([name, values]) => values.map((value) => `--${name} ${printable(value)}`));
  return command.length ? [...words, `-- ${commandLine(command)}`] : words;
}

// `actions` come before those that every job has, and `more` below its title.
export function jobHeader(job, actions, ...more) {
  const { request, progress, started, ended } = job;
  const again = async () => {
    const { outdated } = await get(`${pathOf(job)}?report=false`);
    return job.kind === "diff" ? diffForm(request, outdated) : replayForm(job.kind, request, outdated);
  };
  const discard = async () => {
    if (!confirm(`Delete this ${job.kind} and its results?`)) return;
    await remove(pathOf(job));
    go("jobs");
  };
  const ending = isActive(job)
    ? button("Cancel", attempt(() => post(`${pathOf(job)}/cancel`)))
    : [button("Again…", attempt(again), "Start from this request"), button("Delete", attempt(discard))];
  const paths = Object.keys(job.recordings);
  const name = h("span.name", { title: recordingNames(job) }, paths.length === 1 ? recordingLink(job, paths[0], recordingNames(job)) : recordingNames(job));
  const changes = h("span.mono.dim", { title: changesOf(job, true).join("\n") }, changesOf(job).join("  "));
  const usage = [
    started && ended && duration(ended - started),
    progress?.memory && `${size(progress.memory)} of memory`,
    job.attempts > 1 && `attempt ${job.attempts}`,
  ];
  const cost = h("span.dim.minor", usage.filter(Boolean).join(" · "));
  return subject([badge(job.verdict ?? job.state), name, changes], [cost, actions, ending], more);
}

// Follows a job to its end, and returns it. `update(job)` is awaited at each look before that.
// `restate(job)` is called before it, whenever the state has changed.
export async function follow(path, signal, restate, update) {
  let [job, state] = [null, null];
  await poll(signal, 100, async () => {
    job = await get(`${path}?wait=${job ? 0.2 : 0}`, signal);
    if (!isActive(job)) return false;
    if (job.state !== state) restate(job);
    state = job.state;
    await update(job);
  });
  signal.throwIfAborted();
  return job;
}
