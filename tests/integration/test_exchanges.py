"""A report on a service names the requests whose answers changed."""

import json
import sys
from xml.etree import ElementTree

import pytest
from harness import OVERDUB
from shop_rig import record_shop

import overdub
from overdub.tools.render import junit
from overdub.tools.render.summary import summary
from overdub.tools.render.terminal import plain


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    return record_shop(tmp_path_factory.mktemp("shop"))


def changed(take, change, *arguments, **options):
    changes = overdub.Changes.parse(env=f"CHANGE={change}")
    return overdub.replay(take, changes, overdub.Comparison.parse(*arguments, **options))


def counts(report):
    return report.exchanges.same, report.exchanges.different, report.exchanges.undecided


def test_nothing_differs(take):
    report = changed(take, "none")
    assert report.verdict in ("identical", "same-output") and counts(report) == (10, 0, 0)
    assert {output.role for output in report.outputs} == {None, "client", "upstream"}


def test_bug_names_its_requests(take):
    validation = overdub.validate([take], [overdub.Changes.parse(env="CHANGE=price")], jobs=1)
    [result] = json.loads(json.dumps(validation.to_json()))["results"]
    assert result["verdict"] == "different-output" and result["upstream"]["added"] == []
    assert [(one["request"], one["fields"]) for one in result["exchanges"]["changed"]] == [
        ("GET /items/2", ["body.price"]),
        ("GET /items/7", ["body.price"]),
    ]
    assert [plain(line) for line in summary(validation.results[0].report, "take")][:3] == [
        "2 of 10 exchanges differ, all in GET /items/*",
        "  GET /items/2  body.price  200 → 201",
        "  GET /items/7  body.price  700 → 701",
    ]
    failure = ElementTree.fromstring(junit.document(validation)).find(".//failure")
    assert failure.get("message") == "2 of 10 exchanges differ" and "700 → 701" in failure.text


def test_other_chunks_and_compression_are_no_difference(take):
    report = changed(take, "framing")
    assert report.verdict == "same-output" and counts(report) == (10, 0, 0)


def test_ignored_fields_hide_only_themselves(take):
    fields = ["header.Server", "body.offers[*].rank"]
    report = changed(take, "server rank", ignore_fields=fields)
    assert report.verdict == "same-output" and report.exchanges.ignored == 10
    report = changed(take, "server rank price", ignore_fields=fields)
    assert report.verdict == "different-output"
    assert [one.fields for one in report.exchanges.changed] == [("body.price",)] * 2


def test_ignored_bytes_are_no_field(take):
    report = changed(take, "server price", ignore=r"^Server: .*")
    assert [one.fields for one in report.exchanges.changed] == [("body.price",)] * 2


def test_bytes_after_the_last_answer_differ(take):
    report = changed(take, "server extra", ignore_fields="header")
    assert report.verdict == "different-output"
    assert [one.differences[0].replayed for one in report.exchanges.changed] == ["oops"]


def test_only_upstreams_leaves_the_clients_out(take):
    assert changed(take, "price", "upstreams").verdict == "same-output"


def test_other_question_comes_with_its_cause(take):
    report = changed(take, "ask")
    assert report.verdict == "different-output"
    [added], [dropped] = report.upstream.added, report.upstream.dropped
    assert (added.request, added.during, dropped.request) == ("cost 7", "GET /items/7", "price 7")


def test_answer_to_another_question_earns_no_pass(take):
    assert changed(take, "ask", "clients").verdict == "inconclusive"
    report = changed(take, "ask price", "clients")
    assert report.verdict == "different-output"
    states = {one.request: one.state for one in report.exchanges.changed}
    assert states == {"GET /items/2": "different", "GET /items/7": "undecided"}


@pytest.mark.parametrize("show_secrets", [False, True])
def test_credentials(take, show_secrets):
    exchanges = changed(take, "token", show_secrets=show_secrets).exchanges
    assert exchanges.changed[0].fields == ("header.set-cookie", "body.token")
    assert json.dumps(exchanges.changed[0].to_json()).count("s3cret") == 5 * show_secrets


def test_show_lists_and_searches(take, studio):
    def show(*options):
        return studio.run(OVERDUB, "show", take, "--exchanges", *options).stdout

    listed = show("--fields")
    assert listed.index("GET /items/3 → 200") < listed.index("price 3 → 300") < listed.index("/4")
    assert "body.offers[1].rank" in listed and "s3cret" not in listed
    [found] = map(json.loads, show("--search=^body.price=700$", "--jsonl").splitlines())
    assert (found["request"], found["role"]) == ("GET /items/7", "client")


@pytest.mark.parametrize(
    "options",
    [
        {"ignore_fields": "body..a"},
        {"ignore_fields": "body[x]"},
        {"ignore_fields": ""},
        {"ignore_fields": "*"},
        {"only": "client"},
    ],
)
def test_bad_comparison(options):
    with pytest.raises(overdub.BadInput, match="takes"):
        overdub.Comparison.parse(**options)


@pytest.mark.parametrize("text", ["db:5432", "db=db:1", "db:1=db:70000", "=/run/db"])
def test_bad_forward(text):
    with pytest.raises(overdub.BadInput, match="RECORDED=REAL"):
        overdub.Changes.parse(forward=text)


def test_stuck_replay_is_saved_as_far_as_it_came(studio):
    script = "import _thread, os; print(os.environ.get('STUCK'), flush=True)\n"
    script += "if 'STUCK' in os.environ: [*map(_thread.allocate_lock().acquire, [1, 1])]"
    take = studio.record(sys.executable, "-Sc", script).path
    assert studio.replay(take, env=["STUCK=yes"], output=studio / "saved").verdict == "inconclusive"
    assert studio.replay_exactly(studio / "saved", "yes\n").report.truncated


def test_replay_that_runs_out_of_time_is_saved_as_far_as_it_came(studio):
    script = "echo ${SPIN-no}; while [ $SPIN ]; do :; done"
    take, saved = studio.record("sh", "-c", script).path, studio / "saved"
    changes = overdub.Changes.parse(env="SPIN=yes")
    assert "timed out" in overdub.replay(take, changes, output=saved, timeout=3).reason
    assert overdub.Recording(saved).truncated
    assert overdub.diff(overdub.Recording(take), overdub.Recording(saved))
