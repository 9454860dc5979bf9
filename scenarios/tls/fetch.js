// Usage: fetch.js SITE PATH... Prints a checksum of each page, or of its first $LIMIT bytes.
const { createHash } = require("node:crypto");

async function main(site, ...paths) {
  const limit = Number(process.env.LIMIT ?? 1e6);
  for (const path of paths) {
    const page = Buffer.from(await (await fetch(site + path)).arrayBuffer());
    console.log(path, createHash("sha256").update(page.subarray(0, limit)).digest("hex"));
  }
}

main(...process.argv.slice(2));
