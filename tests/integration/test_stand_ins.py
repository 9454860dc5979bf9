"""Real drivers get from a stand-in what they got from the real server."""

import contextlib
import http.client
import http.server
import socket
import subprocess
import threading

import databases
import dns.message
import dns.rcode
import dns.rrset
import psycopg
import pymysql
import pytest
from databases import running
from harness import free_port, installed, listening
from stand_ins import Understudy

from overdub.explorer.protocols.decoder import Side


def rehearse(port, client, again=None):
    """Requires the same result from the stand-in as from the real server."""
    understudy = Understudy(port)
    with understudy.learning() as proxy:
        real = client(proxy)
    with understudy.playing() as stand_in:
        assert (again or client)(stand_in) == real
    assert real and understudy.missed == []
    return understudy


@pytest.fixture(scope="module")
def postgres():
    with databases.postgres() as port:
        yield port


def connect(port, **options):
    options = {"user": "postgres", "dbname": "postgres", "autocommit": True, **options}
    return psycopg.connect(host="127.0.0.1", port=port, **options)


def price(db, item, **options):
    return db.execute("select price from items where id = %s", [item], **options).fetchall()


def test_postgres_statements(postgres):
    def client(port):
        with connect(port) as db:
            db.execute("create temp table t (n int unique deferrable initially deferred)")
            seen = [price(db, item) for item in range(9)]
            with db.transaction():
                db.cursor().executemany("insert into t values (%s)", [[1], [2], [None]])
                with contextlib.suppress(psycopg.Error), db.transaction():
                    db.execute("select 1 / %s", [0])
                seen.append(db.info.transaction_status)
                with db.cursor("named") as cursor:
                    seen.append(cursor.execute("select * from items").fetchmany(2))
            with db.cursor().copy("copy t from stdin") as copy:
                copy.write_row([5])
            with db.cursor().copy("copy t to stdout") as copy:
                seen += copy.rows()
            for wrong, prepare in [("insert into t values (%s)", False), ("selec %s", True)]:
                with pytest.raises(psycopg.Error) as error:
                    db.execute(wrong, [1], prepare=prepare)
                seen += str(error.value), db.info.transaction_status
            with db.pipeline():
                cursors = [db.execute("select %s::text, now()", [n]) for n in range(3)]
            return seen + [cursor.fetchall() for cursor in cursors]

    rehearse(postgres, client)


def test_postgres_question_does_not_depend_on_the_connection(postgres):
    def one(port):
        with connect(port, prepare_threshold=None) as db:
            return [(price(db, item), db.execute("select 1").fetchall()) for item in range(4)]

    def pool(port):
        with connect(port, prepare_threshold=0) as even, connect(port) as odd:
            both = list(enumerate([even, odd] * 2))[::-1]
            return [(price(db, n), db.execute("select 1").fetchall()) for n, db in both][::-1]

    rehearse(postgres, one, pool)


def test_postgres_settings_that_drivers_move(postgres):
    """As JDBC did in 42.7.5. With no extra digits, floats do read otherwise."""

    def client(port, *settings):
        with connect(port) as db:
            for setting in settings:
                db.execute(f"SET {setting}")
            return price(db, 1)

    def moved(port):
        return client(port, "extra_float_digits = 2", "application_name = 'it''s JDBC'")

    understudy = rehearse(postgres, client, moved)
    with understudy.playing() as port:
        with pytest.raises(psycopg.Error, match="no answer"):
            client(port, "extra_float_digits = 0")
        for digits, first in ((b"3", b"R"), (b"0", b"E")):
            login = (
                b"\0\3\0\0user\0postgres\0database\0postgres\0extra_float_digits\0%s\0\0" % digits
            )
            with socket.create_connection(("127.0.0.1", port)) as raw:
                raw.sendall((4 + len(login)).to_bytes(4) + login)
                assert raw.recv(1) == first


@pytest.mark.parametrize("binary", [False, True])
def test_postgres_rows_change_their_format(postgres, binary):
    values = """-5::int2, 7::int8, true, 'é', null::int, 0.5::float4, 1e20::float8, 100::float8,
        -12345.0670, 0.00001, 0.0, 100000000::numeric, '\\x00ff'::bytea, gen_random_uuid(), now(),
        localtimestamp(0), current_date, '{"a": 1}'::jsonb"""

    def client(port, binary=binary):
        with connect(port) as db:
            return db.execute(f"select {values}, %s", [1], binary=binary).fetchall()

    rehearse(postgres, client, lambda port: client(port, not binary))


def test_postgres_unrecorded_question_leaves_the_connection_usable(postgres):
    def client(port):
        with connect(port) as db:
            with db.transaction():
                inside = price(db, 1)
            return inside, price(db, 2)

    understudy = rehearse(postgres, client)
    with understudy.playing() as port, connect(port) as db:
        with pytest.raises(psycopg.Error, match="no answer"), db.transaction():
            price(db, 3)
        with pytest.raises(psycopg.Error, match="no answer"):
            price(db, 1)
        assert price(db, 2) == [(14,)]
    assert understudy.missed == [f"select price from items where id = $1 [{n}]" for n in (3, 1)]


@pytest.mark.parametrize("user", ["scram", "md5"])
def test_postgres_checks_the_password(postgres, user):
    def client(port):
        with connect(port, user=user, password="right") as db:
            return db.execute("select user").fetchall()

    understudy = rehearse(postgres, client)
    with understudy.playing() as port, pytest.raises(psycopg.OperationalError):
        connect(port, user=user, password="wrong")
    assert understudy.missed == [f"(login of {user} to postgres)"]


@pytest.mark.parametrize(
    ("statement", "writes", "session"),
    [
        ("select count(*) from items where id in (1, 2)", False, False),
        ("/* app */ select 'a'", False, False),
        ("select nextval('none')", True, False),
        ("select 1 from items for update", True, False),
        (
            "with gone as (delete from items where false returning 1) select * from gone",
            True,
            False,
        ),
        ("set search_path = public", False, True),
        ("set search_path = public; delete from items where false", True, False),
    ],
)
def test_what_may_write(postgres, statement, writes, session):
    understudy = Understudy(postgres)
    with understudy.learning() as port, connect(port) as db, contextlib.suppress(psycopg.Error):
        db.execute(statement)
    assert (understudy.recorded[-1].writes, understudy.recorded[-1].session) == (writes, session)


@pytest.fixture(scope="module")
def mariadb(tmp_path_factory):
    with databases.mariadb(tmp_path_factory.mktemp("mariadb")) as port:
        yield port


def test_mysql(mariadb, tmp_path):
    (tmp_path / "rows").write_text("3\n")
    statements = ["create database shop", "use shop", "create table t (n int)", "begin"]
    statements += ["insert into t values (1), (null)", "commit", "select * from missing"]
    statements += [f"load data local infile '{tmp_path}/rows' into table t", "select * from t"]

    def client(port, statements=statements, password="right"):
        login = {"user": "ann", "password": password, "local_infile": True, "ssl_disabled": True}
        with pymysql.connect(host="127.0.0.1", port=port, **login) as db, db.cursor() as cursor:
            seen = []
            for statement in statements:
                try:
                    seen.append((cursor.execute(statement), cursor.fetchall()))
                except pymysql.Error as error:
                    seen.append(error.args[0])
            return seen

    understudy = rehearse(mariadb, client)
    with understudy.playing() as port:
        assert client(port, ["select 2", "use shop"]) == [1105, (0, [])]
        with pytest.raises(pymysql.OperationalError):
            client(port, password="wrong")
    assert understudy.missed == ["select 2", "(login of ann to no database)"]


@pytest.mark.parametrize("version", ["-2", "-3"])
def test_redis(tmp_path, version):
    script = "SET a 1\nMULTI\nINCR a\nHSET h k v\nEXEC\nHGETALL h\nGET a\nSELECT 1\nGET a\nNONE\n"

    def client(port, script=script):
        command = [installed("redis-cli"), version, "-p", str(port)]
        return subprocess.run(command, input=script, text=True, capture_output=True).stdout

    port = free_port()
    server = installed("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""
    with running(*server, ready=listening(port), cwd=tmp_path):
        understudy = rehearse(port, client)
    with understudy.playing() as port:
        assert client(port, "INCR a\nGET a\n").split()[-1] == "2"
    assert understudy.missed == ["INCR a"]


@pytest.mark.parametrize("version", ["HTTP/1.0", "HTTP/1.1"])
def test_http(version):
    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = version

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).upper()
            self.send_response(200)
            if version == "HTTP/1.1":
                self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

    def client(port, bodies=(b"a", b"b")):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            seen = []
            for body in bodies:
                connection.request("POST", "/", body, {"Host": "shop", "Expect": "100-continue"})
                seen.append(((answer := connection.getresponse()).status, answer.read()))
            return seen

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        understudy = rehearse(server.server_port, client)
        server.shutdown()
    with understudy.playing() as port:
        assert [status for status, _ in client(port, [b"c", b"b"])] == [501, 200]


def learned(traffic, datagrams=False):
    understudy = Understudy(0)
    observer = understudy.upstream.observer(datagrams)
    asked = [one for piece in traffic for one in observer.feed(*piece)] + observer.finish()
    answers = {one.question: one.answer for one in asked}
    return understudy.upstream.stand_in(answers.get, datagrams)


def test_dns():
    query = dns.message.make_query("db.test", "A")
    reply = dns.message.make_response(query)
    reply.answer.append(dns.rrset.from_text("db.test.", 60, "IN", "A", "192.0.2.1"))
    stand_in = learned([(Side.CLIENT, query.to_wire()), (Side.SERVER, reply.to_wire())], True)
    for name, code, records in [("DB.test", "NOERROR", reply.answer), ("b.test", "SERVFAIL", [])]:
        query = dns.message.make_query(name, "A")
        [answer] = map(dns.message.from_wire, stand_in.feed(query.to_wire()))
        assert query.is_response(answer)
        assert (dns.rcode.to_text(answer.rcode()), answer.answer) == (code, records)


def test_unknown_protocol():
    talk = [b"hello\n", b"item 1\n", b"one\n", b"item 2\n", b"two\n"]
    stand_in = learned(zip([Side.SERVER, Side.CLIENT] * 3, talk, strict=False))
    assert stand_in.feed(b"") == [b"hello\n"]
    assert stand_in.feed(b"item") == [] and stand_in.feed(b" 2\n") == [b"two\n"]
    assert stand_in.feed(b"flag\n") == [] and stand_in.idle() == [b"\n"]
    assert stand_in.feed(b"item 1\n") == [b"one\n"]
    assert [question.title for question in stand_in.missed] == ["flag"]


def test_request_that_was_never_answered_gets_no_answer():
    blocking = b"*3\r\n$5\r\nBLPOP\r\n$1\r\nq\r\n$1\r\n0\r\n"
    stand_in = learned([(Side.CLIENT, blocking)])
    assert stand_in.feed(blocking) == [] and not stand_in.missed and not stand_in.closed
