// A store of lists over HTTP: `node store.js PORT`. GET /KEY/VALUE appends, and keeps a journal.
const fs = require("fs/promises");
const http = require("http");

const lists = {};

http.createServer(async (request, response) => {
  const [, key, value] = request.url.split("/");
  const body = JSON.stringify(lists[key] = [...lists[key] ?? [], value]);
  await fs.appendFile("journal", `${request.url}\n`);
  response.end(`${body}\n`);
}).listen(process.argv[2], "127.0.0.1");

process.on("SIGTERM", () => process.exit());
