// The forms that start jobs.

import { go } from "./address.js";
import { Refusal, get, post } from "./api.js";
import { button, fill, h } from "./dom.js";
import { showDialog } from "./keys.js";
import { baseName, commandLine, printable, printableLines } from "./wording.js";

const KINDS = ["sockets", "clients", "upstreams", "files", "stdout", "stderr"];
const HELP = {
  Swap: "Replays with another file or directory in the place of a recorded one: a rebuilt program, a library, a configuration. Leave the right side empty to take what is at that path today.",
  Each: "Tries several candidates for one recorded path, in version order. Each file that the pattern matches is a column of the table. Swaps apply to all of them.",
  "Compare only": "Only these outputs decide the verdict. With none ticked, all do.",
};
const SYSTEM_FILE = /^\/(usr\/(local\/)?)?(lib|lib64|share)\/|^\/(proc|sys|dev)\/|^\/etc\/(ld\.so|passwd|group|nsswitch|localtime)|\.(pyc|so(\.\d+)*)$/;
const PATHS_OFFERED = 6;
const RECORDINGS_ASKED = 8;

export async function startJob(kind, request) {
  go(`${kind}s/${(await post(`${kind}s`, request)).id}`);
}

// An earlier job's limits, as far as the service still allows them.
export async function allowed(limits = {}) {
  const { limits: most } = await get("service");
  return Object.fromEntries(Object.entries(limits).filter(([name, value]) => value < most[name]));
}

// `earlier` is a request to start from. Its recordings may be paths or ids.
// `outdated` has those of its inputs that have since been replaced or deleted.
export async function replayForm(kind, earlier = {}, outdated = []) {
  const [recordings, builds, limits] = await Promise.all([get("recordings"), get("builds"), allowed(earlier.limits)]);
  const many = kind === "validation";
  const chosen = recordingChoice("recording", recordings, earlier.recordings ?? [earlier.recording], earlier, many);
  const [olds, news] = [h("datalist", { id: "olds" }), h("datalist", { id: "news" })];
  fill(news, builds.map(({ name }) => h("option", { value: `build:${name}` })));
  const each = pairs(earlier.each, "Candidates: /builds/nginx-* or build:nginx-*");
  const swaps = pairs(earlier.swap?.map((swap) => withBuildName(swap, builds)), "New file: a path, or build:NAME");
  const suggest = async () => {
    const selected = [...chosen.selectedOptions].flatMap(({ value }) => recordings.filter(({ id }) => id === value));
    const lists = await Promise.all(selected.slice(0, RECORDINGS_ASKED).map(({ id }) => get(`recordings/${id}/files`).catch(() => [])));
    const paths = [...new Set(lists.flat())];
    fill(olds, paths.map((value) => h("option", { value })));
    for (const field of [each, swaps]) field.offer(likeliest(paths, selected[0]));
  };
  chosen.addEventListener("change", suggest);
  suggest();

  const text = (name, placeholder) =>
    h("textarea", { name, placeholder, rows: 1, spellcheck: "false" }, (earlier[name] ?? []).join("\n"));
  const only = KINDS.map((value) =>
    h("label", h("input", { type: "checkbox", name: "only", value, checked: earlier.only?.includes(value) }), value),
  );
  const fields = {
    [many ? "Recordings" : "Recording"]: chosen,
    ...(many && { Each: each.element }),
    Swap: swaps.element,
    Environment: text("env", "NAME=VALUE, one to a line"),
    Command: text("command", "Another command line, one word to a line"),
    "Compare only": h(".checks", only),
    Ignore: text("ignore", "Regular expressions, one to a line"),
    "Ignore fields": text("ignore_field", "Such as header.server or body.items[*].rank, one to a line"),
    ...commonFields(earlier),
  };
  showForm(many ? "Validate" : "Explore", fields, [olds, news], outdated, async (data, form) => {
    // A word may be empty or hold a newline, which the field cannot show.
    const isUntouched = (name) => form[name].value === form[name].defaultValue.replace(/\r\n?/g, "\n");
    const lines = (name) => (isUntouched(name) ? (earlier[name] ?? []) : form[name].value.split("\n").filter(Boolean));
    const ids = await stillThere(data.getAll("recording"), recordings);
    const subjects = many ? { recordings: ids, each: each.texts() } : { recording: ids[0], index: earlier.index };
    const changes = { swap: swaps.texts(), env: lines("env"), command: lines("command") };
    const comparison = { only: data.getAll("only"), ignore: lines("ignore"), ignore_field: lines("ignore_field") };
    await startJob(kind, { ...subjects, ...changes, ...comparison, ...commonValues(data), limits });
  });
}

export async function diffForm(earlier, outdated = []) {
  const [recordings, limits] = await Promise.all([get("recordings"), allowed(earlier.limits)]);
  const fields = {
    First: recordingChoice("first", recordings, [earlier.first], earlier),
    Second: recordingChoice("second", recordings, [earlier.second], earlier),
    Outputs: h("label", h("input", { type: "checkbox", name: "outputs", checked: !earlier.events_only }), "replay both to compare them"),
    ...commonFields(earlier),
  };
  showForm("Diff", fields, [], outdated, async (data) => {
    const [first, second] = await stillThere([data.get("first"), data.get("second")], recordings);
    await startJob("diff", { first, second, events_only: !data.get("outputs"), ...commonValues(data), limits });
  });
}

export function openForm() {
  const path = h("input", { name: "path", required: "", spellcheck: "false", placeholder: "A recording or a pack on the service's machine" });
  showForm("Open", { Path: path }, [], [], async (data) => go(`recordings/${(await post("recordings", { path: data.get("path") })).id}`));
}

function commonFields({ show_secrets, timeout }) {
  return {
    Secrets: h("label", h("input", { type: "checkbox", name: "show_secrets", checked: show_secrets }), "quote credentials unmasked"),
    Timeout: h("input", { name: "timeout", type: "number", step: "any", min: 0, placeholder: "Seconds", value: timeout }),
  };
}

function commonValues(data) {
  return { show_secrets: data.has("show_secrets"), timeout: Number(data.get("timeout")) || null };
}

// Returns the ids, unless one is no longer the recording that the form `listed`. That is said once.
async function stillThere(ids, listed) {
  if (ids.includes("")) throw new Refusal("One of the chosen recordings is gone. Choose again without it.");
  const present = await get("recordings");
  for (const id of ids) {
    const [then, now] = [listed, present].map((recordings) => recordings.find((one) => one.id === id));
    if (!now) throw new Refusal(`${then.name} has been deleted since this form was opened.`);
    if (!then.live && then.version !== now.version) {
      then.version = now.version;
      throw new Refusal(`${then.name} has been replaced since this form was opened. Start again to use the new one.`);
    }
  }
  return ids;
}

// None is chosen for the user: one that is wanted and gone stays, as a choice that is refused.
function recordingChoice(name, recordings, wanted, { labels }, multiple = false) {
  const usable = recordings.filter(({ error }) => !error);
  const isWanted = ({ id, path }) => wanted.includes(id) || wanted.includes(path);
  const options = usable.map((one) =>
    h("option", { value: one.id, selected: isWanted(one) }, `${printable(one.name)} — ${commandLine(one.command).slice(0, 80)}`),
  );
  const gone = wanted.filter((text) => text && !usable.some(({ id, path }) => text === id || text === path));
  const blanks = gone.map((path) => `${printable(labels?.[path] ?? baseName(path))} — gone`);
  if (!multiple && !gone.length && !usable.some(isWanted)) blanks.push("Choose a recording");
  return h("select", { name, multiple, required: "" }, blanks.map((label) => h("option", { value: "", selected: "" }, label)), options);
}

function withBuildName(swap, builds) {
  const build = builds.find(({ path }) => `${swap}/`.includes(`=${path}/`));
  return build ? swap.replace(`=${build.path}`, () => `=build:${build.name}`) : swap;
}

// The recorded paths that are most often swapped: the program, and its own files.
function likeliest(paths, { executable, cwd, command } = {}) {
  const rank = (path) => {
    if (command.slice(1).some((word) => baseName(word) === baseName(path))) return 0;
    return path === executable ? 1 : path.startsWith(`${cwd}/`) ? 2 : SYSTEM_FILE.test(path) ? 4 : 3;
  };
  return paths.filter((path) => rank(path) < 4).sort((a, b) => rank(a) - rank(b)).slice(0, PATHS_OFFERED);
}

// Rows of OLD and NEW. `offer(paths)` puts recorded paths below them, to click on.
function pairs(texts, placeholder) {
  const [rows, offers] = [h(".pairs"), h(".offers")];
  const add = (text = "") => {
    const [old, ...rest] = text.split("=");
    const input = (list, hint, value) => h("input", { list, placeholder: hint, value, spellcheck: "false" });
    return rows.appendChild(h("div", input("olds", "Recorded path", old), "→", input("news", placeholder, rest.join("="))));
  };
  for (const text of texts?.length ? texts : [""]) add(text);
  const values = (row) => [...row.querySelectorAll("input")].map(({ value }) => value);
  const take = (path) => {
    const row = [...rows.children].find((one) => [path, ""].includes(values(one)[0])) ?? add();
    row.firstChild.value = path;
    row.lastChild.focus();
  };
  const textOf = ([old, now]) => {
    if (now && !old) throw new Refusal(`Give the recorded path that ${now} is to stand in for.`);
    return now ? `${old}=${now}` : old;
  };
  return {
    element: h(".pairs-field", rows, button("+", () => add(), "One more"), offers),
    texts: () => [...rows.children].map(values).map(textOf).filter(Boolean),
    offer: (paths) =>
      fill(offers, paths.length > 0 && h("span.dim", "Recorded:"), paths.map((path) => button(printable(baseName(path)), () => take(path), printable(path)))),
  };
}

function showForm(title, fields, extras, outdated, submit) {
  const problem = h("pre.problem", { role: "alert" });
  const start = h("button.primary", title);
  const onsubmit = async (event) => {
    event.preventDefault();
    start.disabled = true;
    try {
      await submit(new FormData(event.target), event.target);
      dialog.close();
    } catch (error) {
      fill(problem, printableLines(error.message));
      start.disabled = false;
    }
  };
  const rows = Object.entries(fields).map(([label, field]) => {
    field.setAttribute("aria-label", label);
    return [h("span.label", label), field, HELP[label] && h("p.help", HELP[label])];
  });
  const notices = outdated.map(({ name, fate }) =>
    h("p.warning", `${printable(name)} has been ${fate} since that job ran.${fate === "replaced" ? " This would use the new one." : ""}`),
  );
  const buttons = h(".actions", button("Cancel", () => dialog.close()), start);
  const dialog = showDialog(title, notices, h("form.job", { onsubmit }, rows, extras, problem, buttons));
  // Esc is also how a list of suggestions is closed, so it takes a second one to lose any input.
  let isEdited = false;
  dialog.addEventListener("input", () => (isEdited = true));
  dialog.addEventListener("cancel", (event) => {
    if (!isEdited) return;
    event.preventDefault();
    isEdited = false;
    fill(problem, "Press Esc again to discard this form.");
  });
}
