// Does what relay.py does.
const fs = require("fs");
const tls = require("tls");

let [port, upstream, count] = process.argv.slice(2).map(Number);
const cert = fs.readFileSync("cert.pem");
const ALPNProtocols = ["http/1.1"];
const calling = { port: upstream, host: "127.0.0.1", servername: "localhost", ca: cert };

const listener = tls.createServer({ cert, key: fs.readFileSync("key.pem"), ALPNProtocols }, (client) => {
  const server = tls.connect({ ...calling, ALPNProtocols });
  client.on("error", () => {}).once("data", (request) => server.write(request));
  server.pipe(client);
  if (!--count) listener.close();
});
listener.listen(port, "127.0.0.1", () => fs.writeFileSync("ready", ""));
