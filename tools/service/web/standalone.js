// The page that `diff --html` writes. The parts of its indexes are inside it.

import { pathParts } from "./address.js";
import { Contents } from "./contents.js";
import { Diff, diffTabs, diffVerdict, eventCounts } from "./diff.js";
import { button, fill, h } from "./dom.js";
import { showKeys } from "./keys.js";
import { Tabs } from "./tabs.js";
import { printable } from "./wording.js";

const parts = JSON.parse(document.getElementById("parts").textContent);

async function inflate(name) {
  if (!(name in parts)) {
    if (/\.\d+$/.test(name)) return new TextEncoder().encode("[]").buffer; // Long texts past the limit.
    throw new Error("This page was saved with only the first bytes of each buffer.");
  }
  const text = atob(parts[name]);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

const contents = new Contents(() => inflate);
Promise.all([Diff.open(inflate, ["first", "second"], contents), contents.summary().catch(() => null)]).then(([diff, summary]) => {
  let visit = null;
  function navigate() {
    visit?.abort();
    const tabs = new Tabs((visit = new AbortController()).signal, "");
    const verdict = diffVerdict(diff.summary);
    const title = h("h1", h(`span.badge.${verdict}`, verdict), h("span.name", diff.summary.names.map(printable).join(" → ")));
    const top = h(".title", title, h(".actions", button("?", showKeys, "Keys")));
    const header = h("header.subject", top, h(".tabline", tabs.bar, eventCounts(diff.summary.events)));
    fill(document.body, h("main", header, tabs.panel));
    tabs.set(diffTabs(diff, tabs.choose, summary?.groups.length > 0 || Boolean(summary?.problem), summary?.groups), pathParts()[0]);
  }
  addEventListener("hashchange", navigate);
  navigate();
});
