"""Reports do not quote credentials, and still show that one differs."""

import base64
import json
import re
import sys
import zlib

import pytest
from harness import OVERDUB

import overdub
from overdub.explorer.model.masking import mask, quote

SECRET = b"Sw0rdf1sh9"
MYSQL = b"\x40\0\0\1\x85\xa6\xff\1\0\0\0\1\x21" + bytes(23)


@pytest.mark.parametrize(
    "form",
    [
        b"GET / HTTP/1.1\r\nAuthorization: Basic %s\r\nHost: a\r\n",
        b"proxy-authorization:%s\r\n",
        b"X-Api-Key: %s\r\n",
        b"Cookie: empty=; id=%s\r\nHost: a",
        b"Set-Cookie: id=%s; Path=/\r\n",
        b"cannot reach postgres://app:%s@db:5432/shop",
        b"redis://:%s@cache",
        b"GET /login?user=ann&password=%s&next=1 HTTP/1.1",
        b"GET /?access_token=%s HTTP/1.1",
        b'{"user": "ann", "Password": "%s", "age": 3}',
        b"{'client_secret': '%s'}",
        b'{"body": "{\\"token\\": \\"%s\\"}"}',
        b'form-data; name="password"\r\n\r\n%s\r\n--',
        b"<password>%s</password>",
        b"db:\n  password: %s\n  port: 1\n",
        b"*2\r\n$4\r\nAUTH\r\n$10\r\n%s\r\n*1\r\n$4\r\nPING\r\n",
        b"AUTH %s\r\nPING\r\n",
        b"p\0\0\0\x0f%s\0Q\0\0\0\x0dselect 1\0",
        MYSQL + b"app\0\x0a%sshop\0",
        b"ALTER ROLE app PASSWORD '%s';",
        b"tool\0--password\0%s\0--verbose",
        b"tool\0--token\0%s\0--verbose",
        b"tool --api-key %s --verbose",
        b"tool -u app:%s --verbose",
        b"tool\0--user\0app:%s\0--verbose",
        b"[default]\naws_secret_access_key = %s\nregion = x\n",
        b"api_key: %s\nport: 1\n",
        b"user:\n  token: %s\n",
        b'{"secretKey": "%s"}',
    ],
)
def test_only_the_credential_is_masked_wherever_the_quotation_is_cut(form):
    data, masked = form % SECRET, form % (b"*" * len(SECRET))
    assert quote(data, 0, len(data), show_secrets=True) == data
    for start in range(len(data)):
        assert quote(data, start, start + 7, show_secrets=False) == masked[start : start + 7]


@pytest.mark.parametrize(
    "text",
    [
        b"http://host:8080/a@b http://host:8080",
        b"PWD=/home/ann tokens=5 token: 42",
        b"unexpected token: identifier; KEY_TOKEN=/run/token",
        b"wrong password for ann; 3 tests pass today\r\n",
        b'{"author": "ann", "passed": 4, "password_length": 8}',
    ],
)
def test_other_text_is_left(text):
    assert quote(text, 0, len(text), show_secrets=False) == text


def test_a_key_may_begin_with_a_slash():
    assert mask("AWS_SECRET_ACCESS_KEY=/k7+x HOME=/") == "AWS_SECRET_ACCESS_KEY=***** HOME=/"


def test_name_of_a_candidate_holds_no_credential():
    (candidate,) = overdub.candidates(changes=overdub.Changes.parse(env=["TOKEN=abc", "A=b"]))
    assert candidate.name == "TOKEN=*** A=b" and candidate.changes.env[0] == ("TOKEN", "abc")


def unpacked(report):
    """A page holds most of its text compressed."""
    found = re.search(r'id="parts">(.*?)</script>', report)
    parts = json.loads(found[1]).values() if found else ()
    return report + "".join(
        zlib.decompress(base64.b64decode(one)).decode("latin-1") for one in parts
    )


def test_reports_mask_a_long_credential_that_differs(studio):
    token = "Sw0rd" * 60
    script = "read -r line <<E\n$(cat)\nE\nprintf 'Authorization: Bearer %s' $TOKEN; echo {}"
    studio.write("job.sh", script.format("OldTail"))
    studio.write("new.sh", script.format("NewTail") + "; echo db://u:Sw0rd@h >&2; exit 1")
    words = "env", f"TOKEN={token}", "sh", "job.sh", "--token", "Sw0rd"
    take = studio.record(*words, stdin="password=Sw0rd\n").path
    swap = "--swap=job.sh=new.sh"
    replay = studio.run(OVERDUB, "replay", take, swap, "-o", "changed", "--json=-")
    stdout = json.loads(replay.stdout)["outputs"][0]
    assert "masked credential" in stdout["note"]
    sides = [stdout["difference"][side] for side in ("recorded", "replayed")]
    assert sides == ["*******\n", "#######\n"]
    commands = [
        ("replay", take, swap, "--json=-"),
        ("validate", take, swap, "--json=-"),
        ("validate", take, swap, "--junit=-"),
        ("validate", take, swap, "--markdown=-"),
        ("diff", take, "changed", "--json=-"),
        ("diff", take, "changed", "--html=-"),
    ]
    for command in commands:
        masked = studio.run(OVERDUB, *command)
        assert masked.stdout and "Sw0rd" not in unpacked(masked.stdout) + masked.stderr
        assert "Sw0rd" in studio.run(OVERDUB, *command, "--show-secrets").stdout


@pytest.mark.parametrize(
    "name, value, note",
    [
        ("user.password", "Sw0rd f", '"********", now "*******#"'),
        ("user.origin", "db://u:Sw0rd@h/", '"db://u:*****@h/1", now "db://u:*****@h/2"'),
        ("user.api_key", "Sw0rd" * 10, "..., which differs at byte 50"),
    ],
)
def test_reports_mask_extended_attributes(studio, name, value, note):
    script = f"import os; os.setxattr(open('file', 'w').name, {name!r}, b'{value}' + {{}})"
    studio.write("job.py", script.format("b'1'"))
    studio.write("new.py", script.format("b'2'"))
    take = studio.record(sys.executable, "-S", "job.py").path
    command = OVERDUB, "replay", take, "--swap=job.py=new.py", "--json=-"
    masked = studio.run(*command)
    assert json.loads(masked.stdout)["outputs"][-1]["note"].endswith(note)
    assert "Sw0rd" not in masked.stdout + masked.stderr
    assert "Sw0rd" in studio.run(*command, "--show-secrets").stdout


@pytest.mark.parametrize(
    ("title", "masked"),
    [
        ("select 1 from u where id = $1 and token = $2 [7, a, b]", "= $2 [7, *, *]"),
        ("insert into u (api_key, n) values (?, ?) [k3y, 123456]", "(?, ?) [***, ******]"),
        ("insert into u (name, token) values ('ann', 'it''s')", "values ('***', '*****')"),
        ("no answer from db to update u set a = $1, b = $2, c… [s3cret]", "c… [******]"),
        ("select password from u where name = $1 [ann]", "[ann]"),
        ("update items set name = 'pen' where id = $1 [4711]", "'pen' where id = $1 [4711]"),
    ],
)
def test_values_of_a_statement_that_names_a_credential(title, masked):
    assert mask(title).endswith(masked)
