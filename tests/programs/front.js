// An HTTP/2 service that asks an HTTP/2 upstream: node front.js PORT UPSTREAM. $CHANGE alters it.
// With port 0 it serves nobody, and prints one item.
const crypto = require("crypto");
const http2 = require("http2");

const [port, upstreamPort] = process.argv.slice(2).map(Number);
const changes = (process.env.CHANGE || "").split(" ");
const settings = changes.includes("window") ? { initialWindowSize: 4096, maxConcurrentStreams: 3 } : {};
const upstream = http2.connect(`http://127.0.0.1:${upstreamPort}`);
const tokens = new Set();
let latest;

function ask(path) {
  return new Promise((resolve) => {
    let text = "";
    const stream = upstream.request({ ":path": path });
    stream.on("data", (data) => (text += data)).on("end", () => resolve(text));
  });
}

async function item(id) {
  latest = id;
  const paths = [`/price/${id}`, `/stock/${id}`];
  const order = (list) => (changes.includes("reorder") ? list.reverse() : list);
  const [price, stock] = order(await Promise.all(order(paths).map(ask)));
  if (changes.includes("new") && id == 5) await ask("/discount");
  return {
    id: changes.includes("race") ? latest : id,
    price: Number(price) + (changes.includes("price") && id == 7),
    stock,
    at: Date.now(),
    trace: crypto.randomUUID(),
  };
}

async function answer(request) {
  if (request.url == "/login") {
    const token = crypto.randomBytes(16).toString("hex");
    tokens.add(token);
    return { token };
  }
  if (!tokens.has(request.headers["x-session"])) return null;
  if (request.url != "/upload") return item(Number(request.url.split("/")[2]));
  let size = 0;
  for await (const data of request) size += data.length;
  return { size };
}

async function echo(request, response) {
  const held = [];
  response.writeHead(200, { "content-type": "application/grpc" });
  for await (const data of request) changes.includes("batch") ? held.push(data) : response.write(data);
  response.end(Buffer.concat(held));
}

const server = http2.createServer({ settings }, async (request, response) => {
  if (changes.includes("log")) console.log(new Date(), request.url);
  if (request.url == "/shop.Shop/Echo") return echo(request, response);
  if (changes.includes("reset") && request.url == "/items/9") return request.stream.close(8);
  const body = await answer(request);
  response.writeHead(body ? 200 : 401, { "content-type": "application/json" });
  response.end(JSON.stringify(body));
});
process.on("SIGTERM", () => process.exit(0));
if (port) {
  server.listen(port, "127.0.0.1");
} else {
  item(7).then(({ price, stock }) => {
    console.log(price, stock);
    upstream.close();
  });
}
