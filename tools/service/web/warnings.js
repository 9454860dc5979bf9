// What stands beside a verdict, since it bears on how far to trust it.

import { h } from "./dom.js";
import { count, printable, printableLines } from "./wording.js";

// Takes a report, or a result of a validation.
export function caveats({ reason, failure, effects = [], warnings = [], guesses = [], host_files: taken = [], truncated, thread_order: order, outputs }) {
  const reasons = new Set([reason, failure?.reason].filter(Boolean));
  const listed = (texts, words) =>
    texts.length > 0 && h("details.warning", h("summary", words), h("pre", texts.map(printable).join("\n")));
  const notes = [
    ...effects.map(({ text }) => text),
    ...warnings.filter((text) => !reason?.includes(text)),
    truncated && "The recording ends before the program did, and so does the replay.",
    order === "changed" && outputs.length > 0 && "Threads ran in another order than the recorded one, so a race that is gone may not be fixed.",
  ];
  return h(
    ".caveats",
    [...reasons].map((text) => h("pre.warning", printableLines(text))),
    notes.filter(Boolean).map((text) => h("p.warning", printable(text))),
    listed(guesses, `${count(guesses.length, "answer")} that the recording did not hold`),
    listed(taken, `${count(taken.length, "file")} taken from today's host`),
  );
}
