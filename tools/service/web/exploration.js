// An exploration, and a diff of two recordings: while they run, and once they have ended.

import { attempt, download, get, partsOf } from "./api.js";
import { Diff, diffOutputs, diffTabs, eventCounts, exchangesButton } from "./diff.js";
import { button, facts, fill, h, notice } from "./dom.js";
import { exchangeShare, exchangesView, findingCount } from "./exchanges.js";
import { contentsAt, link, progressBar, waiting } from "./frame.js";
import { follow, inputNotices, jobHeader, recordingLink } from "./jobs.js";
import { LogView } from "./log.js";
import { outputsView } from "./outputs.js";
import { SearchView } from "./search.js";
import { Tabs, later } from "./tabs.js";
import { trafficTab } from "./traffic.js";
import { caveats } from "./warnings.js";
import { writtenView } from "./written.js";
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
  if (job.state !== "done") return show(jobHeader(job, null, inputNotices(job, signal)), unfinished(job));

  const { report, mutated } = job;
  const unkept = (error) => (error.status === 409 ? error : Promise.reject(error));
  const [graph, files] = await Promise.all([get(`${path}/search`, signal), get(`${path}/files`, signal).catch(unkept)]);
  const tabs = new Tabs(signal, `${path}/`);
  const saves = [
    mutated && saveButton("Recording", `${path}/recording`, `${mutated}.pack`),
    mutated && saveButton("Page", `${path}/diff.html`, `${mutated}.html`),
    saveButton("JSON", `${path}/report`, `${id}.json`),
  ];
  const share = exchangeShare(report.exchanges);
  const counts = h("span.counts", share && h("b", share), report.ignored > 0 && h("span", `${count(report.ignored, "byte")} ignored`));
  const line = h(".tabline", tabs.bar, counts);
  show(jobHeader(job, h(".segments", saves), inputNotices(job, signal), caveats(report), line), tabs.panel);

  const contents = contentsAt(path, signal);
  const interim = h(".panel");
  const load = partsOf(`${path}/parts`, signal, (index) => fill(interim, waiting("Laying both logs side by side, once.", index)));
  let opening = null;
  const open = async () => {
    await load("summary");
    const found = await Diff.open(load, ROLES, contents);
    if (!share) counts.append(eventCounts(found.summary.events));
    return found;
  };
  const diff = () => (opening ??= open());

  const findings = findingCount(report);
  const isServer = Boolean(share) || findings > 0;
  const exchanges = (isServer || report.outputs.some(({ kind }) => kind === "socket")) && {
    title: "Exchanges",
    badge: report.exchanges && report.exchanges.different + report.exchanges.undecided,
    show: trafficTab(contents, {
      roles: ROLES,
      reveal: mutated && ((event) => tabs.choose("log", { event })),
      summary: findings > 0 && (() => exchangesView(report)),
    }),
  };
  const changed = report.outputs.filter(({ same }) => same === false);
  const written = new Set(files.map?.((file) => file.path));
  const action = (output) =>
    written.has(output.name) ? button("Read it", () => tabs.choose("files", { path: output.name })) : exchangesButton(output, tabs.choose);
  // The report has the outputs too, but not their places in the log.
  const reported = () => h(".page", outputsView({ ...report, outputs: changed.slice(0, OUTPUTS_SHOWN), changed: changed.length, roles: ROLES, action }));
  const outputs = (shown) =>
    mutated ? later(shown, diff(), reported(), (found) => diffOutputs(found, tabs.choose, { action, effects: report.effects }), reported) : reported();
  const reportTab = { title: "Report", show: () => h(".page", reportFacts(job)) };
  const all = {
    ...(isServer && { exchanges }),
    ...(report.verdict === "inconclusive" && { report: reportTab }),
    log: mutated && { title: "Log", show: (shown) => later(shown, diff(), interim, (found) => new LogView(found, shown).element) },
    outputs: (mutated || report.outputs.length > 0) && { title: "Outputs", badge: changed.length, show: outputs },
    search: { title: "Search", show: (shown) => new SearchView(shown).show(graph, job).element },
    exchanges,
    files: {
      title: "Files",
      badge: written.size,
      show: (shown) => (files instanceof Error ? notice(files.message) : writtenView(path, files, new Set(changed.map(({ name }) => name)), shown)),
    },
    report: reportTab,
  };
  tabs.set(all, tab);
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
  if (job.state !== "done") return show(jobHeader(job, null, inputNotices(job, signal)), unfinished(job));
  const diff = await Diff.open(partsOf(`${path}/parts`, signal), ["first", "second"], contentsAt(path, signal));
  const tabs = new Tabs(signal, `${path}/`);
  const saves = [saveButton("Page", `${path}/diff.html`, `${id}.html`), saveButton("JSON", `${path}/diff`, `${id}.json`)];
  const problem = job.report.outputs_error && h("pre.warning", `The outputs could not be compared: ${printableLines(job.report.outputs_error)}`);
  const line = h(".tabline", tabs.bar, eventCounts(job.report.events));
  show(jobHeader(job, h(".segments", saves), inputNotices(job, signal), problem, line), tabs.panel);
  tabs.set(diffTabs(diff, tabs.choose, !job.request.events_only), tab);
}

export function unfinished({ kind, state, error }) {
  return notice(h("pre", `The ${kind} ${state === "failed" ? `failed: ${printableLines(error)}` : "was cancelled."}`));
}

export function saveButton(label, path, name) {
  return button(`↓ ${label}`, attempt(() => download(path, name)), `Download ${name}`);
}

function reportFacts(job) {
  const { report, request, progress, id, mutated } = job;
  const listed = (texts) => texts.length > 0 && h("pre", texts.map(printable).join("\n"));
  const compared = report.outputs.filter(({ decides }) => decides);
  const { seconds, memory, disk } = request.limits;
  return facts({
    Verdict: report.verdict + (report.exact ? ", with no changes" : ""),
    Stopped: report.reason && h("pre", printableLines(report.reason)),
    "At event": report.stuck_at != null && recordingLink(job, request.recording, number(report.stuck_at), `/events?at=${report.stuck_at}`),
    "Events, as the replay paired them": eventCounts(report.events),
    Exit: `recorded: ${exitStatus(report.exit.recorded)}; replayed: ${exitStatus(report.exit.replayed)}`,
    Outputs: `${number(compared.filter(({ same }) => same === false).length)} changed, of ${number(compared.length)} that decide`,
    Exchanges: exchangeShare(report.exchanges),
    Ignored: report.ignored > 0 && count(report.ignored, "byte"),
    Truncated: report.truncated && "The recording ends before the program did, and so does the replay.",
    Warnings: listed(report.warnings),
    "Answers not in the recording": listed(report.guesses),
    "Files from today's host": listed(report.host_files),
    Recording: recordingLink(job, request.recording, printable(request.recording)),
    Swaps: listed(request.swap),
    "Mutated recording": mutated && link(`recordings/${id}`, printable(mutated)),
    Worker: progress?.worker,
    Used: `${duration(report.seconds)} of replay, ${size(progress?.memory ?? 0)} of memory, ${size(progress?.disk ?? 0)} of disk`,
    Limits: `${duration(seconds)}, ${size(memory)} of memory, ${size(disk)} of disk`,
  });
}
