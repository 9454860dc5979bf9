// The list of jobs, and the header that each job's view has.

import { attempt, get, poll, post, remove } from "./api.js";
import { button, h } from "./dom.js";
import { diffForm, replayForm } from "./forms.js";
import { badge, go, link, progressBar, subject } from "./frame.js";
import { startButtons } from "./recordings.js";
import { Table } from "./table.js";
import { baseName, commandLine, count, duration, moment, printable, size } from "./wording.js";

const JOBS_LISTED = 500;

export async function jobsView(show, signal) {
  const table = new Table(signal, {
    columns: {
      State: (job) => (job.state === "running" ? progressBar(job) : badge(job.verdict ?? job.state)),
      Kind: (job) => link(pathOf(job), job.kind),
      "Recording.mono": recordingNames,
      "Changes.mono.wide": (job) => (job.error ? h("span.failed", printable(job.error)) : changesOf(job).join("  ")),
      "Took.figure": ({ started, ended }) => started && ended && duration(ended - started),
      "Created.dim": ({ created }) => moment(created),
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
  return paths.length > 2 ? count(paths.length, "recording") : printable(paths.map(baseName).join(", "));
}

// The request as the command's options, with paths cut to their last part unless `whole`.
function changesOf({ request }, whole) {
  const { each = [], swap = [], env = [], only = [], ignore = [], command = [] } = request;
  const brief = (text) => (whole ? text : text.split("=").map(baseName).join("="));
  const options = { each: each.map(brief), swap: swap.map(brief), env, only, ignore };
  const words = Object.entries(options).flatMap(([name, values]) => values.map((value) => `--${name} ${printable(value)}`));
  return command.length ? [...words, `-- ${commandLine(command)}`] : words;
}

// `actions` come before those that every job has, and `more` below its title.
export function jobHeader(job, actions, ...more) {
  const { request, progress, started, ended } = job;
  const again = () => (job.kind === "diff" ? diffForm(request.first) : replayForm(job.kind, request));
  const discard = async () => {
    if (!confirm(`Delete this ${job.kind} and its results?`)) return;
    await remove(pathOf(job));
    go("jobs");
  };
  const ending = isActive(job)
    ? button("Cancel", attempt(() => post(`${pathOf(job)}/cancel`)))
    : [button("Again…", attempt(again), "Start from this request"), button("Delete", attempt(discard))];
  const ids = Object.values(job.recordings);
  const name = ids.length === 1 ? link(`recordings/${ids[0]}`, recordingNames(job)) : recordingNames(job);
  const changes = h("span.mono.dim", { title: changesOf(job, true).join("\n") }, changesOf(job).join("  "));
  const usage = [
    started && ended && duration(ended - started),
    progress?.memory && `${size(progress.memory)} of memory`,
    job.attempts > 1 && `attempt ${job.attempts}`,
  ];
  const cost = h("span.dim", usage.filter(Boolean).join(" · "));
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
