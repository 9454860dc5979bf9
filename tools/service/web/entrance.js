// The body of the 401 at "/". It takes the token from the address, this tab's storage or a form,
// and fetches the page proper with it. There is no cookie, which other ports of the host would get.

import { fill, h } from "./dom.js";

async function enter(token) {
  const headers = { Authorization: `Bearer ${token}` };
  const answer = /^[!-~]+$/.test(token) && (await fetch("app.js", { headers }));
  if (!answer?.ok) return ask("The service does not know this token.");
  sessionStorage.setItem("token", token);
  document.head.append(h("script", { type: "module" }, await answer.text()));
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
  const token = offered ? decodeURIComponent(offered) : sessionStorage.getItem("token");
  if (token) enter(token);
  else ask();
}

addEventListener("hashchange", () => document.querySelector(".entrance") && arrive());
arrive();
