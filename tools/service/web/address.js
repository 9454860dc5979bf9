// The page's address is "#/PATH?QUERY". A view keeps its selection and its filter in the query, so
// that reloading, going back and a copied address all lead to the same place.

const PAUSE = 60; // Browsers drop changes of the address that come faster.

let [path, query, timer, isDirty] = ["", new URLSearchParams(), 0, false];

function read() {
  const [, place, rest] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  [path, query, isDirty] = [place, new URLSearchParams(rest), false];
}

function text() {
  return `#/${path}${query.size ? `?${query}` : ""}`;
}

function flush() {
  if (isDirty && location.hash.replace(/^#?\/?|\?.*/gs, "") === path) history.replaceState(null, "", text());
  isDirty = false;
}

function write() {
  if (timer) return;
  flush();
  timer = setTimeout(() => {
    timer = 0;
    if (isDirty) write();
  }, PAUSE);
}

export function pathParts() {
  return path.split("/");
}

export function remembered() {
  return Object.fromEntries(query);
}

// A whole number from the query, or undefined.
export function rememberedNumber(name) {
  return /^\d+$/.test(query.get(name)) ? Number(query.get(name)) : undefined;
}

// Null and "" remove a name.
export function remember(values) {
  for (const [name, value] of Object.entries(values)) {
    if (value == null || value === "") query.delete(name);
    else query.set(name, value);
  }
  isDirty = true;
  write();
}

// Changes the address, and not the view. A `step` is one that the browser can go back from.
export function move(place, values, step) {
  flush();
  [path, query] = [place, new URLSearchParams(values)];
  history[step ? "pushState" : "replaceState"](null, "", text());
}

export function go(place) {
  flush();
  location.hash = `#/${place}`;
}

// Builds the present view again.
export function refresh() {
  flush();
  dispatchEvent(new HashChangeEvent("hashchange"));
}

addEventListener("hashchange", read);
addEventListener("click", flush, { capture: true });
addEventListener("beforeunload", flush);
read();
