// The body of the 401 at "/". It takes the token from the address, this tab's storage or a form,
// and fetches the page proper with it. There is no cookie, which other ports of the host would get.

import { fill, h } from "./dom.js";

// Enters with the first of `tokens` that the service knows.
async function enter(...tokens) {
  for (const token of new Set(tokens.filter((one) => /^[!-~]+$/.test(one)))) {
    const answer = await fetch("app.js", { headers: { Authorization: `Bearer ${token}` } }).catch(() => null);
    if (!answer?.ok && answer?.status !== 401) return ask("The service does not answer.");
    if (!answer.ok) continue;
    sessionStorage.setItem("token", token);
    return document.head.append(h("script", { type: "module" }, await answer.text()));
  }
  ask("The service does not know this token.");
}

// A "%" in an address may be the token's own, or an escape by the user or by the browser.
function readings(text) {
  const unescaped = (pattern) => text.replace(pattern, (_, code) => String.fromCharCode(parseInt(code, 16)));
  return [text, unescaped(/%([\da-f]{2})/gi), unescaped(/%(22|3C|3E|60)/g)];
}

function ask(problem) {
  sessionStorage.removeItem("token");
  const input = h("input", { type: "password", "aria-label": "Token", placeholder: "Token", required: "" });
  const onsubmit = (event) => {
    event.preventDefault();
    enter(input.value.trim());
  };
  const hint = problem ?? "Give the token that overdub serve printed, or its $OVERDUB_TOKEN.";
  const form = h("form.entrance", { onsubmit }, h("h1", "overdub"), h("p.dim", hint), input, h("button.primary", "Enter"));
  fill(document.body, form);
  input.focus();
}

function arrive() {
  const offered = location.hash.match(/^#token=(.+)/)?.[1];
  if (offered) history.replaceState(null, "", location.pathname);
  const tokens = offered ? readings(offered) : [sessionStorage.getItem("token")];
  if (tokens[0]) enter(...tokens);
  else ask();
}

addEventListener("hashchange", () => document.querySelector(".entrance") && arrive());
arrive();
