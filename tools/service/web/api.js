// Talks to the service.

import { h } from "./dom.js";
import { showDialog } from "./keys.js";
import { printableLines } from "./wording.js";

const AUTHORIZATION = `Bearer ${sessionStorage.getItem("token")}`;

export class Refusal extends Error {}

async function request(path, { method, json, signal } = {}) {
  const headers = { Authorization: AUTHORIZATION, "Content-Type": "application/json" };
  const answer = await fetch(`api/${path}`, { method, headers, signal, body: JSON.stringify(json) });
  if (answer.status === 401) location.reload();
  if (!answer.ok) throw new Refusal(explanation(answer.status, await answer.text()));
  return answer;
}

function explanation(status, body) {
  try {
    return JSON.parse(body).detail;
  } catch {
    return `The service answered with status ${status}.`;
  }
}

export async function get(path, signal) {
  return (await request(path, { signal })).json();
}

export async function post(path, json) {
  return (await request(path, { method: "POST", json })).json();
}

export function remove(path) {
  return request(path, { method: "DELETE" });
}

// Fetches what needs an index. While that is being built, `pending` is given its job.
async function whenIndexed(path, signal, pending) {
  for (;;) {
    const answer = await request(`${path}?wait=0.5`, { signal });
    if (answer.status !== 202) return answer;
    const job = await answer.json();
    pending?.(job);
  }
}

// Returns the `load` that events.js reads an index with.
export function partsOf(path, signal, pending) {
  return async (name) => (await whenIndexed(`${path}/parts/${name}`, signal, pending)).arrayBuffer();
}

export async function download(path, name) {
  const href = URL.createObjectURL(await (await whenIndexed(path)).blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Unlike fetch, XMLHttpRequest tells how far an upload has got.
export function upload(path, file, advance) {
  return new Promise((resolve, reject) => {
    const transfer = new XMLHttpRequest();
    transfer.open("PUT", `api/${path}`);
    transfer.setRequestHeader("Authorization", AUTHORIZATION);
    transfer.upload.onprogress = ({ loaded, total }) => advance(loaded / total);
    transfer.onerror = () => reject(new Refusal("The upload broke off."));
    transfer.onload = () => {
      if (transfer.status === 201) resolve();
      else reject(new Refusal(explanation(transfer.status, transfer.responseText)));
    };
    transfer.send(file);
  });
}

// Calls `look` until it returns false or the signal aborts. A service that restarts is waited for.
export async function poll(signal, milliseconds, look) {
  while (!signal.aborted) {
    try {
      const goOn = await look();
      document.body.classList.remove("offline");
      if (goOn === false) return;
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof TypeError && /fetch|load failed/i.test(error.message))) throw error;
      document.body.classList.add("offline");
    }
    await new Promise((resume) => setTimeout(resume, milliseconds));
  }
}

// Wraps an action of the user's, so that its failure is shown.
export function attempt(action) {
  return async (...values) => {
    try {
      await action(...values);
    } catch (error) {
      showDialog("That did not work", h("pre.problem", printableLines(error.message)));
    }
  };
}
