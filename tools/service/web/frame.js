// Pieces that most of the service's views have.

import { partsOf } from "./api.js";
import { Contents } from "./contents.js";
import { fill, h } from "./dom.js";
import { number } from "./wording.js";

export function link(path, ...content) {
  return h("a", { href: `#/${path}` }, content);
}

export function badge(word) {
  return h(`span.badge.${word}`, word.replaceAll("-", " "));
}

export function subject(title, actions, ...more) {
  document.title = `${[title].flat().map((part) => part.textContent ?? part).join(" ")} · overdub`;
  const parts = [title].flat().map((part) => (typeof part === "string" ? h("span.name", { title: part }, part) : part));
  return h("header.subject", h(".title", h("h1", parts), h(".actions", [actions])), more);
}

export function progressBar({ state, progress }) {
  const { stage = state, done, total } = progress ?? {};
  const bar = h("progress", total ? { value: done, max: total } : {});
  return h("span.progress", bar, stage, total > 0 && h("span.dim", `${number(done)} of ${number(total)}`));
}

export function waiting(text, job) {
  return h(".notice", h("p", text), progressBar(job));
}

// The contents of the recording or the job at `path`.
export function contentsAt(path, signal, query) {
  return new Contents((status) => partsOf(`${path}/contents`, signal, (job) => fill(status, progressBar(job)), query));
}
