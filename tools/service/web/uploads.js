// Sends files one after another, whichever view is open, and tells how each has fared.

import { Refusal, get, upload } from "./api.js";
import { button, fill, h } from "./dom.js";
import { printable, printableLines, size } from "./wording.js";

const rows = h("ul");
const dismiss = button("Dismiss", () => {
  for (const row of rows.querySelectorAll(".ended")) row.remove();
  tray.hidden = !rows.children.length;
});
export const tray = h("aside.tray", { "aria-label": "Uploads", "aria-live": "polite", hidden: "" }, rows, dismiss);
let [queue, unsent] = [Promise.resolve(), 0];

// `place(file)` gives the {name, path} to put a file at. `done` is called after each.
export function uploadButton(label, place, done) {
  const input = h("input", { type: "file", multiple: "", hidden: "" });
  input.addEventListener("change", () => {
    for (const file of [...input.files]) enqueue(file, place(file), done);
    input.value = "";
  });
  return [button(label, () => input.click()), input];
}

// The nearest name that the service takes.
export function uploadName(name) {
  return name.normalize().replace(/[^\p{L}\p{M}\p{N}_.+~@-]|^[^\p{L}\p{N}_]/gu, "_") || "_";
}

function enqueue(file, { name, path }, done) {
  const result = h("span.dim", "waiting");
  const row = h("li", h("span.mono", printable(file.name)), result);
  const say = (style, text) => Object.assign(result, { className: style, textContent: text });
  rows.append(row);
  tray.hidden = false;
  unsent++;
  queue = queue.then(async () => {
    try {
      const { max_upload: most } = await get("service");
      if (file.size > most) throw new Refusal(`it is over the limit of ${size(most)}`);
      await upload(path, file, (share) => say("dim", share < 1 ? `${Math.floor(share * 100)}%` : "checking"));
      say("stored", `stored as ${name}`);
      done();
    } catch (error) {
      say("failed", `not stored: ${printableLines(error.message)}`);
    }
    row.classList.add("ended");
    unsent--;
  });
}

addEventListener("beforeunload", (event) => unsent && event.preventDefault());
