// Keyboard shortcuts. Each lasts as long as the view that bound it, and `?` lists the present ones.

import { h } from "./dom.js";

const KEY_NAMES = { ArrowDown: "↓", ArrowUp: "↑", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };
const bindings = new Set();

// `shortcuts` is a list of [keys separated by spaces, what they do, action].
export function bindKeys(signal, shortcuts) {
  if (signal?.aborted) return;
  for (const [keys, meaning, action] of shortcuts) {
    const binding = { keys: keys.split(" "), meaning, action };
    bindings.add(binding);
    signal?.addEventListener("abort", () => bindings.delete(binding));
  }
}

export function showKeys() {
  const rows = [...bindings].map(({ keys, meaning }) => [
    h("dt", keys.map((key) => h("kbd", KEY_NAMES[key] ?? key))),
    h("dd", meaning),
  ]);
  showDialog("Keys", h("dl.keys", rows));
}

// A click outside closes it, unless it holds a form.
export function showDialog(title, ...content) {
  const dialog = h("dialog", { onclose: () => dialog.remove() }, h("section", h("h2", title), content));
  const isOutside = ({ target, detail }) => target === dialog && detail < 2;
  dialog.addEventListener("mousedown", (event) => isOutside(event) && !dialog.querySelector("form") && dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  if (event.target.matches("input, textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.key === "Enter" && event.target.matches("a, button, summary")) return;
  const binding = [...bindings].findLast(({ keys }) => keys.includes(event.key));
  if (binding) {
    event.preventDefault();
    binding.action(event);
  }
});

bindKeys(null, [["?", "List these keys", showKeys]]);
