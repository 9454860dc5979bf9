// Talks to the service.

import { h } from "./dom.js";
import { showDialog } from "./keys.js";
import { printableLines } from "./wording.js";

const AUTHORIZATION = `Bearer ${sessionStorage.getItem("token")}`;

const SILENT = "The service does not answer.";
const GATEWAY_FAULTS = [502, 503, 504];
const RETRY_PAUSE = 500;
const POLL_DUTY = 10; // Polling takes at most one part in this many of the service's time.

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

function pause(milliseconds) {
  return new Promise((resume) => setTimeout(resume, milliseconds));
}

// A request with a `signal` is a view's, and waits for a service that has stopped to come back.
async function request(path, { method, json, signal } = {}) {
  const headers = { Authorization: AUTHORIZATION, "Content-Type": "application/json" };
  for (;;) {
    let [answer, body] = [null, null];
    try {
      answer = await fetch(`api/${path}`, { method, headers, signal, body: JSON.stringify(json) });
      body = await answer.blob();
    } catch {
      signal?.throwIfAborted();
    }
    const isSilent = !body || GATEWAY_FAULTS.includes(answer.status);
    document.body.classList.toggle("offline", isSilent);
    if (!isSilent) {
      if (answer.status === 401) location.reload();
      if (!answer.ok) throw new Refusal(explanation(answer.status, await body.text()), answer.status);
      return { status: answer.status, headers: answer.headers, body };
    }
    if (!signal) throw new Refusal(`${SILENT} Try again once it is back.`);
    await pause(RETRY_PAUSE);
  }
}

async function parsed({ body }) {
  return JSON.parse(await body.text());
}

function explanation(status, body) {
  try {
    return JSON.parse(body).detail;
  } catch {
    return `The service answered with status ${status}.`;
  }
}

export async function get(path, signal) {
  return parsed(await request(path, { signal }));
}

export async function post(path, json) {
  return parsed(await request(path, { method: "POST", json }));
}

export function remove(path) {
  return request(path, { method: "DELETE" });
}

// Fetches what needs an index. While that is being built, `pending` is given its job.
async function whenIndexed(path, query, signal, pending) {
  for (; ; delete query.fresh) {
    const answer = await request(`${path}?${new URLSearchParams({ ...query, wait: 0.5 })}`, { signal });
    if (answer.status !== 202) return answer;
    const job = await parsed(answer);
    pending?.(job);
  }
}

// Returns the `load` that an index is read with. Once a part has come, the others are of its edition.
export function partsOf(path, signal, pending, query = {}) {
  let edition;
  return async (name) => {
    const answer = await whenIndexed(`${path}/${name}`, { ...query, ...(edition ? { edition } : { fresh: true }) }, signal, pending);
    edition ??= answer.headers.get("Edition");
    return answer.body.arrayBuffer();
  };
}

export async function download(path, name, query = {}) {
  const href = URL.createObjectURL((await whenIndexed(path, query)).body);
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
    transfer.onerror = () => reject(new Refusal("the upload broke off"));
    transfer.onload = () => {
      if (transfer.status === 201) resolve();
      else reject(new Refusal(explanation(transfer.status, transfer.responseText)));
    };
    transfer.send(file);
  });
}

// Calls `look` until it returns false or the signal aborts. Returns a function that calls it early.
export function watch(signal, milliseconds, look) {
  let wake = null;
  const rest = (time) => Promise.race([pause(time), new Promise((resume) => (wake = resume))]);
  (async () => {
    while (!signal.aborted) {
      const start = performance.now();
      if ((await look()) === false) return;
      await rest(Math.min(Math.max(milliseconds, POLL_DUTY * (performance.now() - start)), 5 * milliseconds));
    }
  })();
  return () => wake?.();
}

// Calls `look` until it returns false or the signal aborts, and then returns.
export async function poll(signal, milliseconds, look) {
  while (!signal.aborted && (await look()) !== false) await pause(milliseconds);
}

// Wraps an action of the user's, so that its failure is shown, and it does not overlap itself.
export function attempt(action) {
  let isBusy = false;
  return async (...values) => {
    if (isBusy || values[0]?.repeat) return;
    isBusy = true;
    try {
      await action(...values);
    } catch (error) {
      showDialog("That did not work", h("pre.problem", printableLines(error.message)));
    }
    isBusy = false;
  };
}
