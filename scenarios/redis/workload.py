"""Several clients that use Redis at once. Each has its own keys, so their order does not matter."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from scenarios.framework import HOST, Session, Stage, check, together

EVERYDAY = """
    SET {0}:text hello; APPEND {0}:text world; STRLEN {0}:text; GETRANGE {0}:text 2 6; GET {0}:text
    INCR {0}:count; INCRBY {0}:count 41; DECR {0}:count; INCR {0}:text; MSET {0}:a 1 {0}:b 2
    MGET {0}:a {0}:b {0}:none; SETNX {0}:a 3; EXISTS {0}:a; TYPE {0}:a; RENAME {0}:b {0}:c
    SET {0}:lease x EX 3600; PERSIST {0}:lease; TTL {0}:lease; EXPIRE {0}:c 3600; DEL {0}:a {0}:c
    RPUSH {0}:list x y z; LPUSH {0}:list w; LRANGE {0}:list 0 -1; LPOP {0}:list; LLEN {0}:list
    LTRIM {0}:list 0 4; HSET {0}:hash f 1 g 2; HINCRBY {0}:hash f 5; HGETALL {0}:hash
    HDEL {0}:hash g; SADD {0}:set 3 1 2; SISMEMBER {0}:set 2; SMEMBERS {0}:set; SREM {0}:set 1
    ZADD {0}:rank 2.5 a 1 b; ZINCRBY {0}:rank 2 b; ZRANGE {0}:rank 0 -1 WITHSCORES; ZCARD {0}:rank
    MULTI; SETBIT {0}:bits 9 1; BITCOUNT {0}:bits; EXEC; PFADD {0}:seen a b; PFCOUNT {0}:seen
    UNLINK {0}:hash; PING
"""
COMMANDS = [
    command.strip() for line in EVERYDAY.strip().splitlines() for command in line.split(";")
]

_PIPELINE_DEPTHS = (1, 4, 16, 46)
_ROUNDS = 6
_PAUSE = 0.06
"""Between rounds. In all, the server's periodic job comes due several times."""

COMMAND_COUNT = len(_PIPELINE_DEPTHS) * (len(COMMANDS) * _ROUNDS + 2)


def configuration(port: int, level: str = "notice") -> str:
    return f'bind {HOST}\nport {port}\nsave ""\nloglevel {level}\nlogfile redis.log\n'


def session(server: Path, extra: Sequence[str] = (), settings: str = "") -> Session:
    """Everyday commands, with one more client that sends the commands `extra`."""

    def perform(stage: Stage) -> bytes:
        file = stage.write("redis.conf", configuration(stage.port) + settings)
        with stage.serve([server, file]):
            everyday = together(partial(_client, stage), _PIPELINE_DEPTHS)
            return everyday + _converse(stage, [extra])

    return perform


def _client(stage: Stage, depth: int) -> bytes:
    commands = [command.format(f"client{depth}") for command in COMMANDS]
    batches = [commands[first : first + depth] for first in range(0, len(commands), depth)]
    large = [f"SET client{depth}:large {'x' * 40_000}", f"GET client{depth}:large"]
    return _converse(stage, [*[*batches, []] * _ROUNDS, large])


def _converse(stage: Stage, batches: Sequence[Sequence[str]]) -> bytes:
    """Send each batch in one piece, and await its replies. An empty batch is a pause."""
    replies = []
    with stage.connect() as connection, connection.makefile("rb") as reader:

        def reply() -> bytes:
            line = reader.readline()
            check(line, "the server hung up")
            count = int(line[1:]) if line[:1] in b"$*" else -1
            if line.startswith(b"$") and count >= 0:
                return line + reader.read(count + 2)
            return line + b"".join(reply() for _ in range(count))

        for batch in batches:
            if not batch:
                time.sleep(_PAUSE)
            connection.sendall(b"".join(map(_encode, batch)))
            replies += [reply() for _ in batch]
    return b"".join(replies)


def _encode(command: str) -> bytes:
    words = command.encode().split()
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)
