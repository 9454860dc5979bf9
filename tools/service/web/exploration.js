// An exploration, and a diff of two recordings: while they run, and once they have ended.

import { attempt, download, get, partsOf } from "./api.js";
import { Diff, diffTabs, eventCounts } from "./diff.js";
import { button, facts, fill, h, notice } from "./dom.js";
import { link, progressBar, waiting } from "./frame.js";
import { follow, jobHeader } from "./jobs.js";
import { exchangeShare, exchangesView, findingCount } from "./exchanges.js";
import { outputsView } from "./outputs.js";
import { SearchView } from "./search.js";
import { Tabs } from "./tabs.js";
import { count, duration, exitStatus, number, printable, printableLines, size } from "./wording.js";

const ROLES = ["recorded", "replayed"];
const OUTPUTS_SHOWN = 1000;

export async function explorationView(show, signal, id, tab) {
  const path = `explorations/${id}`;
  const running = new AbortController();
  const progress = h(".line");
  let live;
  const job = await follow(
    path,
    signal,
    (job) => {
      live ??= new SearchView(AbortSignal.any([signal, running.signal]));
      show(jobHeader(job, null, progress), live.element);
    },
    async (job) => {
      fill(progress, progressBar(job), job.progress?.worker && h("span.dim", `worker: ${job.progress.worker}`));
      live.show(await get(`${path}/search`, signal), job);
    },
  );
  running.abort();
  if (job.state !== "done") return show(jobHeader(job), unfinished(job));

  const { report } = job;
  const graph = await get(`${path}/search`, signal);
  const tabs = tabsAt(path, signal, (name) => (tab = name));
  const findings = findingCount(report);
  if (findings) tab ??= "exchanges";
  const exchanges = findings > 0 && { exchanges: { title: "Exchanges", badge: findings, show: () => h(".page", exchangesView(report)) } };
  const others = {
    ...exchanges,
    search: { title: "Search", show: (shown) => new SearchView(shown).show(graph, job).element },
    report: { title: "Report", show: () => h(".page", reportFacts(job)) },
  };
  const isFound = report.verdict !== "inconclusive";
  const saves = [
    isFound && saveButton("Recording", `${path}/recording`, `${id}.pack`),
    isFound && saveButton("Page", `${path}/diff.html`, `${id}.html`),
    saveButton("JSON", `${path}/report`, `${id}.json`),
  ];
  const failure = report.failure && h("pre.warning", printableLines(report.failure.reason));
  const effects = (report.effects ?? []).map(({ text }) => h("p.warning", printable(text)));
  const line = h(".tabline", tabs.bar, report.ignored > 0 && h("span.dim", `${count(report.ignored, "byte")} ignored`));
  show(jobHeader(job, h(".segments", saves), failure, effects, line), tabs.panel);
  if (!isFound) return tabs.set({ ...exchanges, report: others.report, search: others.search }, tab);

  // All but the log can be read while its index is being built.
  const changed = report.outputs.filter(({ same }) => same === false);
  const outputs = { outputs: changed.slice(0, OUTPUTS_SHOWN), changed: changed.length, exit: report.exit, roles: ROLES };
  const interim = h(".panel");
  const early = {
    log: { title: "Log", show: () => interim },
    outputs: { title: "Outputs", badge: changed.length, show: () => h(".page", outputsView(outputs)) },
  };
  tabs.set({ ...early, ...others }, tab);
  try {
    const load = partsOf(path, signal, (index) => fill(interim, waiting("Laying both logs side by side, once.", index)));
    await load("summary");
    const diff = await Diff.open(load, ROLES);
    line.append(eventCounts(diff.summary.events));
    tabs.set({ ...diffTabs(diff, tabs.choose), ...others }, tab);
  } catch (error) {
    fill(interim, notice(printableLines(error.message)));
  }
}

export async function diffView(show, signal, id, tab) {
  const path = `diffs/${id}`;
  const progress = h(".notice");
  const job = await follow(
    path,
    signal,
    (job) => show(jobHeader(job), progress),
    (job) => fill(progress, progressBar(job)),
  );
  if (job.state !== "done") return show(jobHeader(job), unfinished(job));
  const diff = await Diff.open(partsOf(path, signal), ["first", "second"]);
  const tabs = tabsAt(path, signal);
  const saves = [saveButton("Page", `${path}/diff.html`, `${id}.html`), saveButton("JSON", `${path}/diff`, `${id}.json`)];
  show(jobHeader(job, h(".segments", saves), h(".tabline", tabs.bar, eventCounts(job.report.events))), tabs.panel);
  tabs.set(diffTabs(diff, tabs.choose), tab);
}

export function unfinished({ kind, state, error }) {
  return notice(h("pre", `The ${kind} ${state === "failed" ? `failed: ${printableLines(error)}` : "was cancelled."}`));
}

export function saveButton(label, path, name) {
  return button(`↓ ${label}`, attempt(() => download(path, name)), `Download ${name}`);
}

function tabsAt(path, signal, changed) {
  return new Tabs(signal, (name) => {
    if (!signal.aborted) history.replaceState(null, "", `#/${path}/${name}`);
    changed?.(name);
  });
}

function reportFacts({ report, request, recordings, progress, id }) {
  const listed = (texts) => texts.length > 0 && h("pre", texts.map(printable).join("\n"));
  const recording = `recordings/${recordings[request.recording]}`;
  const compared = report.outputs.filter(({ decides }) => decides);
  const { seconds, memory, disk } = request.limits;
  return facts({
    Verdict: report.verdict + (report.exact ? ", with no changes" : ""),
    Stopped: report.reason && h("pre", printableLines(report.reason)),
    "At event": report.stuck_at != null && link(`${recording}/${report.stuck_at}`, number(report.stuck_at)),
    "Events, as the replay paired them": eventCounts(report.events),
    Exit: `recorded: ${exitStatus(report.exit.recorded)}; replayed: ${exitStatus(report.exit.replayed)}`,
    Outputs: `${number(compared.filter(({ same }) => same === false).length)} changed, of ${number(compared.length)} that decide`,
    Exchanges: exchangeShare(report.exchanges),
    Ignored: report.ignored > 0 && count(report.ignored, "byte"),
    Truncated: report.truncated && "The recording ends before the program did, and so does the replay.",
    Warnings: listed(report.warnings),
    "Answers not in the recording": listed(report.guesses),
    "Files from today's host": listed(report.host_files),
    Recording: link(recording, printable(request.recording)),
    Swaps: listed(request.swap),
    "Mutated recording": report.verdict !== "inconclusive" && link(`recordings/${id}`, id),
    Worker: progress?.worker,
    Used: `${duration(report.seconds)} of replay, ${size(progress?.memory ?? 0)} of memory, ${size(progress?.disk ?? 0)} of disk`,
    Limits: `${duration(seconds)}, ${size(memory)} of memory, ${size(disk)} of disk`,
  });
}
