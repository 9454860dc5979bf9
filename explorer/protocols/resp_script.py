"""Plays a Redis server. A transaction is one question, which EXEC asks."""

from collections.abc import Iterator

from overdub.explorer.protocols import resp
from overdub.explorer.protocols.exchange import Exchange, Reading, Stream, at_once, shortened
from overdub.explorer.protocols.question import NO_ANSWER, Line, Pair, Question, Reader, Script

_READS = frozenset(
    b"""BITCOUNT BITPOS DBSIZE DUMP ECHO EVAL_RO EVALSHA_RO EXISTS EXPIRETIME FCALL_RO GEODIST
    GEOHASH GEOPOS GEOSEARCH GET GETBIT GETRANGE HEXISTS HGET HGETALL HKEYS HLEN HMGET HRANDFIELD
    HSCAN HSTRLEN HVALS INFO KEYS LCS LINDEX LLEN LPOS LRANGE MGET PEXPIRETIME PFCOUNT PTTL
    RANDOMKEY SCAN SCARD SDIFF SINTER SINTERCARD SISMEMBER SMEMBERS SMISMEMBER SORT_RO SRANDMEMBER
    SSCAN STRLEN SUNION TIME TTL TYPE XLEN XPENDING XRANGE XREAD XREVRANGE ZCARD ZCOUNT ZDIFF ZINTER
    ZLEXCOUNT ZMSCORE ZRANDMEMBER ZRANGE ZRANGEBYLEX ZRANGEBYSCORE ZRANK ZREVRANGE ZREVRANGEBYLEX
    ZREVRANGEBYSCORE ZREVRANK ZSCAN ZSCORE ZUNION""".split()
)
_SESSION = (b"AUTH", b"COMMAND", b"HELLO", b"PING", b"QUIT", b"READONLY", b"RESET", b"SELECT")
_LABELS = ([b"CLIENT", b"SETINFO"], [b"CLIENT", b"SETNAME"])
_OK, _QUEUED = b"+OK\r\n", b"+QUEUED\r\n"
_ERRORS = (b"-", b"!")


class _Session:
    def __init__(self) -> None:
        self._database, self._version, self._user = b"0", b"2", b"default"
        self._queued: list[list[bytes]] | None = None
        self._used = False

    def question(self, words: list[bytes]) -> Question | bytes:
        """Bytes are the answer to a command that asks nothing yet."""
        if not words:
            return b""
        name, *arguments = words
        name = name.upper()
        if self._queued is not None:
            return self._in_transaction(name, words, self._queued)
        if name == b"MULTI":
            self._queued = []
            return _OK
        title, head = shortened(resp.title_of(words)), [word.upper() for word in words[:2]]
        if head in _LABELS:
            return Question(("resp", *head), (), title, writes=False, session=True)
        # Some clients ask for INFO to see whether a new connection is ready.
        if name in _SESSION or head == [b"CLIENT", b"ID"] or (name == b"INFO" and not self._used):
            shape = "resp", self._version, name, *arguments
            return Question(shape, (), title, writes=False, session=True)
        self._used = True
        return self._asking([words], title)

    def _in_transaction(
        self, name: bytes, words: list[bytes], queued: list[list[bytes]]
    ) -> Question | bytes:
        if name not in (b"EXEC", b"DISCARD"):
            queued.append(words)
            return _QUEUED
        self._queued, self._used = None, True
        if name == b"DISCARD":
            return _OK
        commands = [[b"MULTI"], *queued, words]
        return self._asking(commands, shortened("; ".join(map(resp.title_of, commands[:50]))))

    def _asking(self, commands: list[list[bytes]], title: str) -> Question:
        names = tuple((words[0].upper(), len(words)) for words in commands)
        values = tuple(word for words in commands for word in words[1:])
        shape = "resp", self._database, self._version, self._user, names
        return Question(shape, values, title, names[0][0] not in _READS)

    def answered(self, words: list[bytes], answer: bytes) -> None:
        if answer.startswith(_ERRORS):
            return
        match [words[0].upper(), *words[1:]]:
            case [b"SELECT", database]:
                self._database = database
            case [b"AUTH", user, _]:
                self._user = user
            case [b"HELLO", version, *options]:
                self._version = version
                if len(options) > 2 and options[0].upper() == b"AUTH":
                    self._user = options[1]
            case [b"RESET"]:
                self._database, self._version, self._user = b"0", b"2", b"default"


def _default(words: list[bytes]) -> bytes | None:
    head = [word.upper() for word in words[:2]]
    return _OK if head in (*_LABELS, [b"QUIT"]) else b"+PONG\r\n" if head == [b"PING"] else None


class RespScript(Script):
    def reader(self) -> Reader:
        session = _Session()

        def pairs(exchange: Exchange) -> Iterator[Pair]:
            if not exchange.request:
                self.pushed += 1
                return
            words = at_once(resp.command(Stream(exchange.request)))
            if isinstance(question := session.question(words), Question):
                session.answered(words, exchange.answer)
                yield question, exchange.answer

        return pairs

    def serve(self, line: Line) -> Reading[None]:
        session = _Session()
        while True:
            words = yield from resp.command(line.client)
            if resp.ends_framing(words):
                return
            line.client.take()
            if isinstance(question := session.question(words), bytes):
                line.send(question)
                continue
            answer = (yield from line.ask(question, _default(words))) or b"-ERR %s\r\n" % NO_ANSWER
            session.answered(words, answer)
            line.send(answer)
            if words[0].upper() == b"QUIT":
                yield from line.hang_up()
