// SPDX-License-Identifier: MIT
// Answers each request with a fresh token, made on the thread pool, and prints it too.
const crypto = require("crypto");
const http = require("http");

const server = http.createServer((request, response) => {
  crypto.randomBytes(8, (error, bytes) => {
    const token = `${bytes.toString("hex")}-${Math.random()}-${Date.now()}`;
    console.log(token);
    response.end(token);
  });
});
server.listen(Number(process.argv[2]), "127.0.0.1");
process.on("SIGTERM", () => server.close());
