// The lists of recordings and of builds.

import { go } from "./address.js";
import { attempt, get, remove, watch } from "./api.js";
import { button, h } from "./dom.js";
import { diffForm, openForm, replayForm } from "./forms.js";
import { link, subject } from "./frame.js";
import { bindKeys } from "./keys.js";
import { Table } from "./table.js";
import { uploadButton, uploadName } from "./uploads.js";
import { commandLine, duration, exitStatus, moment, number, printable, size } from "./wording.js";

const ARCHIVE = /\.(tar(\.(gz|bz2|xz))?|tgz)$/;
const LOOK_INTERVAL = 1500;
const ORIGINS = { upload: "upload", store: "store", exploration: "mutated", path: "by path" };

export async function recordingsView(show, signal) {
  const known = (cell) => (recording) => (recording.error ? "" : cell(recording));
  const table = new Table(signal, {
    columns: {
      "Name.mono.name": ({ id, name }) => h("span", { title: printable(name) }, link(`recordings/${id}`, printable(name))),
      "Command.mono.wide": ({ command, error }) => (error ? h("span.failed", printable(error)) : commandLine(command)),
      "Events.figure": known(({ events }) => number(events)),
      "Tasks.figure.minor": known(({ tasks }) => number(tasks)),
      "Length.figure.minor": known(({ seconds }) => duration(seconds)),
      "Size.figure.minor": known((recording) => size(recording.size)),
      State: known((recording) => (recording.missing.length ? h("span.failed", "lacks files") : ending(recording))),
      "Started.dim.minor": known(({ started }) => moment(Date.parse(started) / 1000)),
      "From.dim": ({ origin }) => ORIGINS[origin],
    },
    open: ({ id }) => go(`recordings/${id}`),
    empty: "There are no recordings in the store, or in the directory where the service was started. Open one by its path, upload a pack, or run overdub record.",
  });
  const refresh = async () => {
    const recordings = await get("recordings", signal);
    const rank = ({ origin }) => Number(origin === "exploration");
    table.show(recordings.sort((a, b) => rank(a) - rank(b) || Date.parse(b.started) - Date.parse(a.started)));
  };
  const place = (file) => {
    const name = uploadName(file.name.replace(/\.pack$/, ""));
    return { name, path: `recordings/${encodeURIComponent(name)}` };
  };
  await refresh();
  const upload = uploadButton("Upload a pack", place, watch(signal, LOOK_INTERVAL, refresh));
  const actions = [startButtons(signal, () => table.selected?.id), button("Open a path…", openForm), upload];
  show(subject("Recordings", actions), h(".page.flush", table.element));
}

export function ending({ status, truncated, live }) {
  if (live) return "being recorded";
  if (truncated && status == null) return "truncated";
  return exitStatus(status) + (truncated ? ", truncated" : "");
}

// `current()` gives the id of the recording that the forms start with.
export function startButtons(signal, current) {
  const starts = [
    ["e", "Explore", attempt(() => replayForm("exploration", { recording: current() }))],
    ["v", "Validate", attempt(() => replayForm("validation", { recording: current() }))],
    ["c", "Diff", attempt(() => diffForm({ first: current() }))],
  ];
  bindKeys(signal, starts);
  return starts.map(([key, label, action]) => button(`${label}…`, action, `Key ${key}`));
}

export async function buildsView(show, signal) {
  const [versions, notices] = [new Map(), h(".caveats", { role: "status" })];
  const refresh = async () => {
    const builds = await get("builds", signal);
    for (const { name, version } of builds) {
      if ((versions.get(name) ?? version) !== version) notices.append(h("p.warning", `The build ${name} has been replaced by another of that name.`));
      versions.set(name, version);
    }
    table.show(builds);
  };
  const discard = attempt(async ({ name, version }) => {
    if (!confirm(`Delete the build ${name}?`)) return;
    await remove(`builds/${encodeURIComponent(name)}?version=${version}`);
    versions.delete(name);
    await refresh();
  });
  const table = new Table(signal, {
    columns: {
      "In a swap.mono.name": ({ name }) => h("span", { title: `build:${name}` }, `build:${name}`),
      Kind: ({ directory }) => (directory ? "directory" : "file"),
      "Path.mono.wide.dim": ({ path }) => printable(path),
      "Uploaded.dim.minor": ({ uploaded }) => moment(uploaded),
      "": (build) => button("Delete", () => discard(build)),
    },
    empty: "No builds yet. Upload a program or another file to swap in, or a tar archive of a directory.",
  });
  const place = (file) => {
    const name = uploadName(file.name.replace(ARCHIVE, ""));
    return { name, path: `builds/${encodeURIComponent(name)}?unpack=${ARCHIVE.test(file.name)}` };
  };
  await refresh();
  const upload = uploadButton("Upload a build", place, watch(signal, LOOK_INTERVAL, refresh));
  show(subject("Builds", upload, notices), h(".page.flush", table.element));
}
