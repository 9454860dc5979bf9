"""TLS that starts in mid-connection, to real databases, with a client whose handshakes change."""

import os
import sys
from unittest import mock

import databases
import pytest
from harness import PATIENCE, Studio
from pki import identity

import overdub

ROOT = identity("root", authority=True)
KEYS = identity("localhost", ROOT).with_key
OLDER = "PGSSLMAXPROTOCOLVERSION=TLSv1.2"
MYSQL_CLIENT = """
import os, ssl, sys, pymysql
context = ssl.create_default_context(cafile="root.pem")
context.check_hostname = False
if "OLDER" in os.environ:
    context.maximum_version = ssl.TLSVersion.TLSv1_2
db = pymysql.connect(host="127.0.0.1", port=int(sys.argv[1]), user="ann", password="x", ssl=context)
with db, db.cursor() as cursor:
    cursor.execute("select 6 * 7")
    print(cursor.fetchone()[0])
"""


def judge_of(studio, *command):
    studio.write("root.pem", ROOT.pem)
    take = studio.record(*command)
    assert take.stdout == "42\n"

    def judge(*env, only=()):
        changes = overdub.Changes.parse(env=env)
        comparison = overdub.Comparison.parse(only, ignore_fields=["tls.cipher"])
        return overdub.replay(take.path, changes, comparison, cache=studio.folder, timeout=PATIENCE)

    return judge


@pytest.fixture(scope="module")
def psql(tmp_path_factory):
    """Records a login by SCRAM, which libpq binds to the channel."""

    def record(**env):
        settings = {"PGSSLMODE": "verify-full", "PGSSLROOTCERT": "root.pem", "PGPASSWORD": "right"}
        where = f"host=localhost hostaddr=127.0.0.1 port={port} user=scram dbname=postgres"
        command = databases.postgres_program("psql"), "-XAtc", "select 6 * 7", where
        with mock.patch.dict(os.environ, settings | env):
            return judge_of(Studio(tmp_path_factory.mktemp("psql")), *command)

    with databases.postgres(KEYS) as port:
        yield record


def test_postgres_with_scram(psql):
    judge = psql()
    report = judge(OLDER)
    assert report.verdict == "same-output" and report.steady, report.reason
    report = judge(OLDER, "PGCHANNELBINDING=require")
    assert report.verdict == "inconclusive" and "channel binding" in report.reason


def test_channel_binding_that_is_required_leaves_the_verdict_open(psql):
    report = psql(PGCHANNELBINDING="require")(OLDER)
    assert report.verdict == "inconclusive" and "channel binding" in report.reason
    assert not report.failure


def test_postgres_without_tls_does_not_pass(psql):
    judge = psql()
    report = judge("PGSSLMODE=disable")
    assert [one.request for one in report.upstream.added] == ["a connection without TLS"]
    assert report.verdict == "different-output"
    report = judge("PGSSLMODE=disable", only=["stdout"])
    assert report.verdict == "inconclusive" and "without TLS" in report.reason


def test_mysql(studio, tmp_path_factory):
    with databases.mariadb(tmp_path_factory.mktemp("mariadb"), KEYS) as port:
        judge = judge_of(studio, sys.executable, "-c", MYSQL_CLIENT, port)
    report = judge("OLDER=1")
    assert report.verdict == "same-output" and report.steady, report.reason
