"""Traffic as other implementations write it, and what a comparison makes of it."""

import h2.config
import h2.connection

from overdub import Comparison
from overdub.explorer.compare.clients import Doubts, compare_client
from overdub.explorer.compare.connections import Piece, placed
from overdub.explorer.compare.tally import Tally
from overdub.explorer.protocols.decoder import Side

C, S = Side.CLIENT, Side.SERVER


def pieces(traffic):
    return (Piece(at, at, 0, side, data) for at, (side, data) in enumerate(traffic, 1))


def exchanges(traffic):
    return [one.exchange for one in placed(pieces(traffic))]


def bytewise(traffic):
    return [(side, data[at : at + 1]) for side, data in traffic for at in range(len(data))]


def judged(recorded, replayed, **options):
    """The report on a program that wrote what the server does in `replayed`."""
    comparison = Comparison.parse(**options)
    output = ((one.position, one.data) for one in pieces(replayed) if one.side is S)
    tally = Tally(comparison)
    compare_client("client", lambda: pieces(recorded), output, Doubts(), comparison, tally)
    return tally.exchanges()


def changed(recorded, replayed, **options):
    found = judged(recorded, replayed, **options).changed
    return {one.request: one.reason or one.fields for one in found}


def h2_end(is_client):
    return h2.connection.H2Connection(h2.config.H2Configuration(client_side=is_client))


def head(path, method="GET", *more):
    return [
        (":method", method),
        (":scheme", "http"),
        (":path", path),
        (":authority", "shop"),
        *more,
    ]


class Talk:
    """An HTTP/2 connection."""

    def __init__(self):
        self.client, self.server, self.traffic = h2_end(True), h2_end(False), []
        self.server.initiate_connection()
        self.client.initiate_connection()
        self.flush()

    def flush(self):
        for _ in range(2):
            for side, one, other in ((S, self.server, self.client), (C, self.client, self.server)):
                if data := one.data_to_send():
                    self.traffic.append((side, data))
                    other.receive_data(data)
        return self.traffic

    def ask(self, headers, body=b"", end=True):
        stream = self.client.get_next_available_stream_id()
        self.client.send_headers(stream, headers, end_stream=end and not body)
        if body:
            self.client.send_data(stream, body, end_stream=end)
        self.flush()
        return stream

    def answer(self, stream, body, *headers, trailers=()):
        self.server.send_headers(stream, [(":status", "200"), *headers])
        self.server.send_data(stream, body, end_stream=not trailers)
        if trailers:
            self.server.send_headers(stream, trailers, end_stream=True)
        return self.flush()


GRPC = "content-type", "application/grpc"
OK = [("grpc-status", "0")]


def framed(message, compressed=False):
    return bytes([compressed]) + len(message).to_bytes(4) + message
