// The service's page: its navigation, and the view for each address.

import { go, pathParts } from "./address.js";
import { Refusal, get, watch } from "./api.js";
import { button, fill, h, notice } from "./dom.js";
import { diffView, explorationView } from "./exploration.js";
import { link } from "./frame.js";
import { jobsView } from "./jobs.js";
import { bindKeys, showKeys } from "./keys.js";
import { recordingView } from "./recording.js";
import { buildsView, recordingsView } from "./recordings.js";
import { referenceView } from "./reference.js";
import { tray } from "./uploads.js";
import { validationView } from "./validation.js";
import { printableLines } from "./wording.js";

// A view is `async (show, signal, ...the rest of the address)`. The signal aborts when it is left.
const SECTIONS = {
  recordings: ["Recordings", "R", recordingsView],
  jobs: ["Jobs", "J", jobsView],
  builds: ["Builds", "B", buildsView],
  api: ["API", "A", referenceView],
};
const ITEMS = {
  recordings: recordingView,
  explorations: explorationView,
  validations: validationView,
  diffs: diffView,
};

const HEARTBEAT = 2000;

const main = h("main");
const sections = h("nav");
let visit = new AbortController();

async function navigate() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [place, id, ...rest] = pathParts();
  const isItem = Object.hasOwn(ITEMS, place) && /^[\w.+~@%-]+$/.test(id ?? "");
  const section = Object.hasOwn(SECTIONS, place) ? place : isItem ? "jobs" : "recordings";
  const links = Object.entries(SECTIONS).map(([name, [title]]) => {
    const element = link(name, title);
    if (name === section) element.setAttribute("aria-current", "page");
    return element;
  });
  fill(sections, links);
  fill(main);
  const show = (...content) => signal.aborted || fill(main, content);
  try {
    await (isItem ? ITEMS[place] : SECTIONS[section][2])(show, signal, id, ...rest);
  } catch (error) {
    show(notice(h("pre", printableLines(error.message))));
  }
}

const offline = h("p.lost", { role: "status" }, "The service does not answer. The page goes on once it is back.");
fill(document.body, h("header.top", h("b", "overdub"), sections, button("?", showKeys, "Keys")), offline, main, tray);
const always = new AbortController().signal;
watch(always, HEARTBEAT, () => get("service", always));
// The second click of a double one would start a job again, or hit what the first has put there.
addEventListener("click", (event) => {
  if (event.detail < 2 || event.target.closest(".panel .toolbar, .list, .groups, summary, input, label, .pairs-field")) return;
  event.stopPropagation();
  event.preventDefault();
}, { capture: true });
bindKeys(null, Object.entries(SECTIONS).map(([name, [title, key]]) => [key, title, () => go(name)]));
addEventListener("hashchange", navigate);
addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof Refusal) main.prepend(h("p.warning.aside", { role: "alert" }, printableLines(event.reason.message)));
  if (event.reason instanceof Refusal || event.reason?.name === "AbortError") event.preventDefault();
  for (const earlier of main.querySelectorAll(".aside ~ .aside")) earlier.remove();
});
navigate();
