// Builds elements. Every string becomes a text node: nothing on the page is ever parsed as markup.

const SVG = "http://www.w3.org/2000/svg";

// h("a.button", {href, onclick}, "text", [more, children]). Null and false are left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return furnish(document.createElement(tag || "div"), classes, children);
}

export function svg(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return furnish(document.createElementNS(SVG, tag), classes, children);
}

function furnish(element, classes, children) {
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (value != null && value !== false) element.setAttribute(name, value);
    }
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  const nodes = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child != null && child !== false) nodes.append(child);
  element.replaceChildren(nodes);
  return element;
}

export function button(label, onclick, title) {
  return h("button", { type: "button", onclick, title }, label);
}

export function notice(...children) {
  return h(".notice", ...children);
}

// A list of terms and their values. Those without a value are left out.
export function facts(entries) {
  const known = Object.entries(entries).filter(([, value]) => value != null && value !== false);
  return h("dl.facts", known.map(([term, value]) => [h("dt", term), h("dd", [value])]));
}

export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

// The first index in [low, high) at which `holds` does, given that it holds from there on.
export function bisect(low, high, holds) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

// Returns a function that calls `draw` before the next frame, once however often it is called.
export function coalesced(draw) {
  let isPending = false;
  return () => {
    if (isPending) return;
    isPending = true;
    requestAnimationFrame(() => {
      isPending = false;
      draw();
    });
  };
}

// Calls `redraw` whenever the element's size or the colour scheme changes.
export function watchLooks(element, signal, redraw) {
  const observer = new ResizeObserver(redraw);
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw, { signal });
}

// Clears a canvas, and returns a context that draws in CSS pixels, with the style sheet's colours.
export function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(canvas);
  pen.font = `11px ${style.getPropertyValue("--mono")}`;
  return { pen, width, height, colour: (name) => style.getPropertyValue(`--${name}`) };
}

// Calls `move` with each position of the pointer, from the press until the release.
export function drag(press, move, release) {
  const element = press.currentTarget;
  const gesture = new AbortController();
  const options = { signal: gesture.signal };
  const finish = (event) => {
    gesture.abort();
    release?.(event);
  };
  element.setPointerCapture(press.pointerId);
  element.addEventListener("pointermove", move, options);
  element.addEventListener("lostpointercapture", finish, options);
  move(press);
}
