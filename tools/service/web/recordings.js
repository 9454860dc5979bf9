// The lists of recordings and of builds.

import { attempt, get, remove } from "./api.js";
import { button, h } from "./dom.js";
import { diffForm, replayForm } from "./forms.js";
import { go, link, subject, uploadButton, uploadName } from "./frame.js";
import { bindKeys } from "./keys.js";
import { Table } from "./table.js";
import { commandLine, duration, exitStatus, moment, number, printable, size } from "./wording.js";

const ARCHIVE = /\.(tar(\.(gz|bz2|xz))?|tgz)$/;
const ORIGINS = { upload: "upload", store: "store", exploration: "mutated", path: "by path" };

export async function recordingsView(show, signal) {
  const known = (cell) => (recording) => (recording.error ? "" : cell(recording));
  const table = new Table(signal, {
    columns: {
      "Name.mono": ({ id, name }) => link(`recordings/${id}`, printable(name)),
      "Command.mono.wide": ({ command, error }) => (error ? h("span.failed", printable(error)) : commandLine(command)),
      "Events.figure": known(({ events }) => number(events)),
      "Tasks.figure": known(({ tasks }) => number(tasks)),
      "Length.figure": known(({ seconds }) => duration(seconds)),
      "Size.figure": known((recording) => size(recording.size)),
      Ended: known(ending),
      "Started.dim": known(({ started }) => moment(Date.parse(started) / 1000)),
      "From.dim": ({ origin }) => ORIGINS[origin],
    },
    open: ({ id }) => go(`recordings/${id}`),
    empty: "No recordings yet. Make one with overdub record, or upload one from overdub pack.",
  });
  const refresh = async () => {
    const recordings = await get("recordings", signal);
    const rank = ({ origin }) => Number(origin === "exploration");
    table.show(recordings.sort((a, b) => rank(a) - rank(b) || Date.parse(b.started) - Date.parse(a.started)));
  };
  const route = (file) => `recordings/${uploadName(file.name.replace(/\.pack$/, ""))}`;
  const actions = [startButtons(signal, () => table.selected?.id), uploadButton("Upload a pack", route, refresh)];
  await refresh();
  show(subject("Recordings", actions), h(".page.flush", table.element));
}

export function ending({ status, truncated }) {
  if (truncated && status == null) return "truncated";
  return exitStatus(status) + (truncated ? ", truncated" : "");
}

// `current()` gives the id of the recording that the forms start with.
export function startButtons(signal, current) {
  const starts = [
    ["e", "Explore", attempt(() => replayForm("exploration", { recording: current() }))],
    ["v", "Validate", attempt(() => replayForm("validation", { recording: current() }))],
    ["c", "Diff", attempt(() => diffForm(current()))],
  ];
  bindKeys(signal, starts);
  return starts.map(([key, label, action]) => button(`${label}…`, action, `Key ${key}`));
}

export async function buildsView(show, signal) {
  const refresh = async () => table.show(await get("builds", signal));
  const discard = attempt(async (name) => {
    if (!confirm(`Delete the build ${name}?`)) return;
    await remove(`builds/${name}`);
    await refresh();
  });
  const table = new Table(signal, {
    columns: {
      "In a swap.mono": ({ name }) => `build:${name}`,
      Kind: ({ directory }) => (directory ? "directory" : "file"),
      "Path.mono.wide.dim": ({ path }) => printable(path),
      "Uploaded.dim": ({ uploaded }) => moment(uploaded),
      "": ({ name }) => button("Delete", () => discard(name)),
    },
    empty: "No builds yet. Upload a program or another file to swap in, or a tar archive of a directory.",
  });
  const route = ({ name }) => `builds/${uploadName(name.replace(ARCHIVE, ""))}?unpack=${ARCHIVE.test(name)}`;
  await refresh();
  show(subject("Builds", uploadButton("Upload a build", route, refresh)), h(".page.flush", table.element));
}
