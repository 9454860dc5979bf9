// The forms that start jobs.

import { get, post } from "./api.js";
import { button, fill, h } from "./dom.js";
import { go } from "./frame.js";
import { showDialog } from "./keys.js";
import { commandLine, printable, printableLines } from "./wording.js";

const KINDS = ["sockets", "clients", "upstreams", "files", "stdout", "stderr"];

export async function startJob(kind, request) {
  go(`${kind}s/${(await post(`${kind}s`, request)).id}`);
}

// `earlier` is a request to start from. Its recordings may be paths or ids.
export async function replayForm(kind, earlier = {}) {
  const [recordings, builds] = await Promise.all([get("recordings"), get("builds")]);
  const many = kind === "validation";
  const chosen = recordingChoice("recording", recordings, earlier.recordings ?? [earlier.recording], many);
  const [olds, news] = [h("datalist", { id: "olds" }), h("datalist", { id: "news" })];
  fill(news, builds.map(({ name }) => h("option", { value: `build:${name}` })));
  const suggest = async () => {
    const paths = await get(`recordings/${chosen.value}/files`).catch(() => []);
    fill(olds, paths.map((value) => h("option", { value })));
  };
  chosen.addEventListener("change", suggest);
  suggest();

  const each = pairs(earlier.each, "Candidates: /builds/nginx-* or build:nginx-*");
  const swaps = pairs(earlier.swap, "New file: a path, or build:NAME");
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
    Secrets: h("label", h("input", { type: "checkbox", name: "show_secrets", checked: earlier.show_secrets }), "quote credentials unmasked"),
    Timeout: h("input", { name: "timeout", type: "number", step: "any", min: 0, placeholder: "Seconds", value: earlier.timeout }),
  };
  showForm(many ? "Validate" : "Explore", fields, [olds, news], (data) => {
    const lines = (name) => data.get(name).split("\n").filter(Boolean);
    const subjects = many
      ? { recordings: data.getAll("recording"), each: each.texts() }
      : { recording: data.get("recording") };
    const changes = { swap: swaps.texts(), env: lines("env"), command: lines("command") };
    const comparison = { only: data.getAll("only"), ignore: lines("ignore"), ignore_field: lines("ignore_field"), show_secrets: data.has("show_secrets") };
    return startJob(kind, { ...subjects, ...changes, ...comparison, timeout: Number(data.get("timeout")) || null });
  });
}

export async function diffForm(first) {
  const recordings = await get("recordings");
  const fields = {
    First: recordingChoice("first", recordings, [first]),
    Second: recordingChoice("second", recordings, []),
    Outputs: h("label", h("input", { type: "checkbox", name: "outputs", checked: true }), "replay both to compare them"),
  };
  showForm("Diff", fields, [], (data) =>
    startJob("diff", { first: data.get("first"), second: data.get("second"), events_only: !data.get("outputs") }),
  );
}

function recordingChoice(name, recordings, chosen, multiple = false) {
  const usable = recordings.filter(({ error }) => !error);
  const options = usable.map(({ id, path, name: label, command }) => {
    const selected = chosen.includes(id) || chosen.includes(path);
    return h("option", { value: id, selected }, `${printable(label)} — ${commandLine(command).slice(0, 80)}`);
  });
  return h("select", { name, multiple, required: "" }, options);
}

// Rows of OLD and NEW.
function pairs(texts, placeholder) {
  const rows = h(".pairs");
  const add = (text = "") => {
    const [old, ...rest] = text.split("=");
    const input = (list, hint, value) => h("input", { list, placeholder: hint, value, spellcheck: "false" });
    rows.append(h("div", input("olds", "Recorded path", old), "→", input("news", placeholder, rest.join("="))));
  };
  for (const text of texts?.length ? texts : [""]) add(text);
  const values = (row) => [...row.querySelectorAll("input")].map(({ value }) => value).filter(Boolean);
  return {
    element: h(".pairs-field", rows, button("+", () => add(), "One more")),
    texts: () => [...rows.children].map((row) => values(row).join("=")).filter(Boolean),
  };
}

function showForm(title, fields, extras, submit) {
  const problem = h("pre.problem", { role: "alert" });
  const start = h("button.primary", title);
  const onsubmit = async (event) => {
    event.preventDefault();
    start.disabled = true;
    try {
      await submit(new FormData(event.target));
      dialog.close();
    } catch (error) {
      fill(problem, printableLines(error.message));
      start.disabled = false;
    }
  };
  const rows = Object.entries(fields).map(([label, field]) => {
    field.setAttribute("aria-label", label);
    return [h("span.label", label), field];
  });
  const buttons = h(".actions", button("Cancel", () => dialog.close()), start);
  const dialog = showDialog(title, h("form.job", { onsubmit }, rows, extras, problem, buttons));
}
