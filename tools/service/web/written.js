// The files that a replay wrote, to read and to download.

import { remember, remembered } from "./address.js";
import { attempt, download, get } from "./api.js";
import { button, fill, h, notice } from "./dom.js";
import { bindKeys } from "./keys.js";
import { List } from "./list.js";
import { baseName, printable, printableLines, size } from "./wording.js";

// `job` is the exploration's route, `files` its listing, and `changed` the paths that differ.
export function writtenView(job, files, changed, signal) {
  if (!files.length) return notice("The replay wrote no files.");
  const reader = h("article.exchange");
  let [shown, reading] = [null, null];

  function render(index) {
    const { path, size: bytes } = files[index];
    const [name, sign] = [baseName(path), changed.has(path) && "≠"];
    const place = h("span.what", printable(name), h("span.dim", "  ", printable(path.slice(0, -name.length))));
    return h(".row.file.different", { title: printable(path) }, h("span.sign", sign), place, h("span.dim", size(bytes)));
  }

  function select(index) {
    const file = files[index];
    if (file === shown) return;
    shown = file;
    remember({ file: file.route });
    reading?.abort();
    const stopped = AbortSignal.any([signal, (reading = new AbortController()).signal]);
    const [route, text, rest] = [`${job}/${file.route}`, h("pre"), h("p")];
    const read = async (from) => {
      fill(rest);
      try {
        const page = await get(`${route}?text=true&from=${from}`, stopped);
        text.append(page.text.split("\t").map(printableLines).join("\t"));
        if (page.next != null) fill(rest, button(`${size(page.total - page.next)} more…`, () => read(page.next)));
        if (!page.total) fill(rest, h("i.dim", "(empty)"));
      } catch (error) {
        fill(rest, h("span.problem", printableLines(error.message)));
      }
    };
    const save = file.link == null && button("↓ Download", attempt(() => download(route, baseName(file.path))), "As it is, with nothing masked");
    const header = h("header", h("b.mono", printable(file.path)), h("span.dim", `${size(file.size)} · mode ${file.mode.toString(8)}`), save);
    fill(reader, header, h(".text", text, rest));
    if (file.link == null) read(0);
    else fill(rest, h("span.dim", `A symbolic link to ${printable(file.link)}`));
  }

  const list = new List(signal, "Files", { render, select });
  list.bindKeys(signal);
  bindKeys(signal, [["s", "Download this file", () => reader.querySelector("header button")?.click()]]);
  const { file: route, path: wanted } = remembered();
  const places = [(file) => file.route === route || file.path === wanted, (file) => changed.has(file.path), () => true];
  remember({ path: null });
  list.count = files.length;
  requestAnimationFrame(() => signal.aborted || list.select(places.map((test) => files.findIndex(test)).find((at) => at >= 0), "centre"));
  return h(".beside.written", list.element, reader);
}
