"""A gRPC server in Go, which calls another. Each side has all its calls on one connection."""

import shlex
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any
from zlib import crc32

from google.protobuf.message_factory import GetMessageClass
from google.protobuf.text_format import MessageToString

from overdub import Changes
from overdub.explorer.model.descriptors import pool_of
from overdub.tools.bench.processes import TIME_LIMIT
from overdub.tools.bench.servers import free_port
from scenarios.framework import HOST, Lab, Session, Stage, check, fetch, scenario, together

_SOURCE = Path(__file__).parent / "shop"
_BUILD = """
    # {sources}
    go mod init shop
    go get google.golang.org/grpc@v1.86.0 google.golang.org/protobuf@v1.36.12
    GOBIN=$PWD go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
    GOBIN=$PWD go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.5.1
    PATH=$PWD:$PATH PYTHONPATH={tools} {python} -m grpc_tools.protoc -I. shop.proto \\
        --go_out=. --go-grpc_out=. --include_imports --descriptor_set_out=shop.pb
    go mod tidy
    for changes in none log log-tuned log-price; do
        CGO_ENABLED=0 go build -buildvcs=false -ldflags "-X main.changes=$changes" -o $changes
    done
"""


@scenario("grpc-shop")
def shop(lab: Lab) -> None:
    tree = _built()
    old, descriptors = tree / "none", [tree / "shop.pb"]
    wholesaler = Stage(lab.folder, free_port(), (), Changes())
    with wholesaler.serve([old, f"{HOST}:{wholesaler.port}"]):
        take = lab.record(_session(tree, wholesaler.port))
        replay = partial(take.replay, descriptor_sets=descriptors)
        replay("A log line for each call", {old: tree / "log"}, differs=False)
        replay("Other windows, buffers and workers", {old: tree / "log-tuned"}, differs=False)
        found = replay("A log line, and one wrong price", {old: tree / "log-price"}, differs=True)
    found.blames_only("POST /shop.v1.Shop/GetItem")
    changed = found.report.exchanges.changed if found.report.exchanges else ()
    fields = [one.fields for one in changed]
    check(fields == [("body.price",)], f"the report blames {fields}, and not one price")


def _built() -> Path:
    script = _BUILD.format(
        sources=[crc32(path.read_bytes()) for path in sorted(_SOURCE.iterdir())],
        tools=shlex.quote(str(fetch.pypi("grpcio-tools==1.76.0"))),
        python=shlex.quote(sys.executable),
    )
    return fetch.build("grpc-shop", _SOURCE, script)


def _session(tree: Path, wholesaler: int) -> Session:
    import grpc

    def perform(stage: Stage) -> bytes:
        address = f"{HOST}:{stage.port}"
        with (
            stage.serve([tree / "none", address, f"{HOST}:{wholesaler}"]),
            grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel,
        ):
            return together(_Customer(channel, tree / "shop.pb").visit, range(8))

    return perform


class _Customer:
    def __init__(self, channel: Any, descriptors: Path) -> None:
        pool = pool_of((descriptors.read_bytes(),))
        query, item = (pool.FindMessageTypeByName(f"shop.v1.{one}") for one in ("Query", "Item"))
        self._query: Any = GetMessageClass(query)
        self._channel, self._item = channel, GetMessageClass(item)

    def visit(self, number: int) -> bytes:
        import grpc

        ids = [self._query(id=100 * number + 100 + at) for at in range(3)]
        packing = grpc.Compression.Gzip if number % 2 else None
        visits = [
            *(self._get(at, packing) for at in range(number + 1, 81, 8)),
            self._call("unary_stream", "ListItems", ids[0]),
            self._total(ids),
            self._browse(ids),
        ]
        lines = []
        for items in visits:
            try:
                for item in items:
                    item.ClearField("quoted_at")
                    item.ClearField("quote_id")
                    lines.append(MessageToString(item, as_one_line=True))
            except grpc.RpcError as error:
                lines.append(f"{error.code()} {error.details()}")
        return "\n".join([*lines, ""]).encode()

    def _get(self, number: int, compression: Any) -> Iterator[Any]:
        yield self._call("unary_unary", "GetItem", self._query(id=number), compression=compression)

    def _total(self, queries: list[Any]) -> Iterator[Any]:
        yield self._call("stream_unary", "Total", iter(queries))

    def _browse(self, queries: list[Any]) -> Iterator[Any]:
        """Each query waits for the item before it."""
        outbox: SimpleQueue[Any] = SimpleQueue()
        items = self._call("stream_stream", "Browse", iter(outbox.get, None))
        try:
            for query in queries:
                outbox.put(query)
                yield next(items)
        finally:
            outbox.put(None)
        yield from items

    def _call(self, kind: str, method: str, request: object, **options: object) -> Any:
        codecs = self._query.SerializeToString, self._item.FromString
        call = getattr(self._channel, kind)(f"/shop.v1.Shop/{method}", *codecs)
        return call(request, timeout=TIME_LIMIT, **options)
