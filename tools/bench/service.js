// SPDX-License-Identifier: MIT
// Usage: node service.js HOST PORT. It answers each request with a list of 20 items as JSON.
const http = require("node:http");

const [host, port] = process.argv.slice(2);

function list(request, response) {
  const items = Array.from({ length: 20 }, (_, id) => ({ id, name: request.url + id }));
  response.end(JSON.stringify(items));
}

http.createServer(list).listen(Number(port), host);
process.on("SIGTERM", () => process.exit());
