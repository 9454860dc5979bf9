// Pieces that most of the service's views have.

import { Refusal, attempt, get, upload } from "./api.js";
import { button, fill, h } from "./dom.js";
import { number, size } from "./wording.js";

export function go(path) {
  location.hash = `#/${path}`;
}

export function link(path, ...content) {
  return h("a", { href: `#/${path}` }, content);
}

export function badge(word) {
  return h(`span.badge.${word}`, word.replaceAll("-", " "));
}

export function subject(title, actions, ...more) {
  document.title = `${[title].flat().map((part) => part.textContent ?? part).join(" ")} · overdub`;
  return h("header.subject", h(".title", h("h1", [title]), h(".actions", [actions])), more);
}

export function progressBar({ state, progress }) {
  const { stage = state, done, total } = progress ?? {};
  const bar = h("progress", total ? { value: done, max: total } : {});
  return h("span.progress", bar, stage, total > 0 && h("span.dim", `${number(done)} of ${number(total)}`));
}

export function waiting(text, job) {
  return h(".notice", h("p", text), progressBar(job));
}

// `route(file)` gives the path to put a file at.
export function uploadButton(label, route, done) {
  const input = h("input", { type: "file", multiple: "", hidden: "" });
  const trigger = button(label, () => input.click());
  const send = attempt(async () => {
    const { max_upload: most } = await get("service");
    try {
      for (const file of input.files) {
        if (file.size > most) throw new Refusal(`${file.name} is over the limit of ${size(most)}.`);
        await upload(route(file), file, (share) => fill(trigger, `Uploading, ${Math.floor(share * 100)}%`));
      }
    } finally {
      input.value = "";
      fill(trigger, label);
      await done();
    }
  });
  input.addEventListener("change", send);
  return [trigger, input];
}

export function uploadName(name) {
  return name.replace(/[^\w.+~@-]|^\W/g, "_");
}
