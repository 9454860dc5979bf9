"""A store of lists over HTTP: `store.py PORT threads|pool|asyncio`. GET /KEY/VALUE appends."""

import asyncio
import json
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Thread

LISTS: dict[str, list[str]] = {}


def respond(line: bytes) -> bytes:
    _, key, value = line.split()[1].decode().split("/")
    LISTS.setdefault(key, []).append(value)
    body = json.dumps(LISTS[key]).encode() + b"\n"
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


def converse(connection: socket.socket) -> None:
    with connection, connection.makefile("rb") as reader:
        for line in reader:
            if line.startswith(b"GET"):
                connection.sendall(respond(line))


async def converse_async(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async for line in reader:
        if line.startswith(b"GET"):
            writer.write(await asyncio.to_thread(respond, line))
    writer.close()


async def serve_async(listener: socket.socket) -> None:
    await (await asyncio.start_server(converse_async, sock=listener)).serve_forever()


def main(port: str, design: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    listener = socket.create_server(("127.0.0.1", int(port)))
    if design == "asyncio":
        asyncio.run(serve_async(listener))
    with ThreadPoolExecutor(8) as pool:
        while True:
            connection, _ = listener.accept()
            if design == "pool":
                pool.submit(converse, connection)
            else:
                Thread(target=converse, args=[connection]).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
