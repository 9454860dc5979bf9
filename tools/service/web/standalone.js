// The page that `diff --html` writes. The index's parts are inside it.

import { Diff, diffTabs, diffVerdict, eventCounts } from "./diff.js";
import { button, fill, h } from "./dom.js";
import { showKeys } from "./keys.js";
import { Tabs } from "./tabs.js";
import { printable } from "./wording.js";

const parts = JSON.parse(document.getElementById("parts").textContent);

function inflate(name) {
  const text = atob(parts[name]);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

Diff.open(inflate, ["first", "second"]).then((diff) => {
  const tabs = new Tabs(new AbortController().signal);
  const verdict = diffVerdict(diff.summary);
  const title = h("h1", diff.summary.names.map(printable).join(" → "));
  const top = h(".title", h(`span.badge.${verdict}`, verdict), title, h(".actions", button("?", showKeys, "Keys")));
  const header = h("header.subject", top, h(".tabline", tabs.bar, eventCounts(diff.summary.events)));
  fill(document.body, h("main", header, tabs.panel));
  tabs.set(diffTabs(diff, tabs.choose));
});
