"""The index of exchanges and whole buffers, against the reports that it must agree with."""

import json
import zlib

import pytest
from shop_rig import record_shop

import overdub
from overdub.explorer.compare import tally
from overdub.explorer.index.contents import index_contents
from overdub.explorer.index.index import Index
from overdub.explorer.model.options import Changes

TARGETS = ["/items/2", "/items/3", "/items/2", "/items/12", "/items/22", "/items/4"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return overdub.Recording(record_shop(tmp_path_factory.mktemp("shop"), TARGETS))


def items(index, name):
    parts = (f"{name}.{block}" for block in range(len(index.column(f"{name}.starts"))))
    return [item for part in parts for item in json.loads(zlib.decompress(index.part(part)))]


def explored(shop, folder, change, edit=lambda report: None, is_saved=True):
    """The summary, and each row's title, state and marked fields."""
    changes = Changes.parse(env=[f"CHANGE={change}"])
    report = overdub.replay(shop, changes, output=folder / "new").to_json()
    edit(report)
    sides = {"first": shop} | ({"second": overdub.Recording(folder / "new")} if is_saved else {})
    index_contents(sides, folder / "index", report=report)
    index = Index(folder / "index")
    rows = [
        (row["title"], row["state"], [one[:3] for one in row["answer"] if one[3:] == [True]])
        for row in items(index, "exchanges.details")
    ]
    return index.json("contents"), rows


def priced(item):
    return f"GET /items/{item}", "different", [["body.price", f"{item}00", f"{item}01"]]


def same(item):
    return f"GET /items/{item}", "same", []


PRICED = [priced(2), same(3), priced(2), priced(12), priced(22), same(4)]


def test_exchanges_past_the_reports_limit_are_found(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(tally, "MAX_LISTED", 1)
    listed = []
    summary, rows = explored(
        shop, tmp_path, "price", lambda report: listed.extend(report["exchanges"]["changed"])
    )
    assert (len(listed), rows, summary["unplaced"]) == (3, PRICED, 0)


def test_report_alone_gives_the_replayed_answers(shop, tmp_path):
    assert explored(shop, tmp_path, "price", is_saved=False)[1] == PRICED


def test_what_steady_replays_took_for_noise_is_not_marked(shop, tmp_path):
    def only_price(report):
        changed = [one for one in report["exchanges"]["changed"] if "body.price" in one["fields"]]
        for one in changed:
            one.update(fields=["body.price"], differences=one["differences"][1:])
        report["exchanges"].update(changed=changed, different=4, same=2, groups=[])
        report["steady"] = True

    assert explored(shop, tmp_path, "price server", only_price)[1] == PRICED


def test_bytes_that_only_the_replay_sends_have_a_row(shop, tmp_path):
    shop = overdub.Recording(record_shop(tmp_path, ["/items/1"] * 4 + ["/items/10"]))
    rows = explored(shop, tmp_path, "extra")[1]
    assert [row[1] for row in rows] == ["same"] * 5 + ["different"] and "oops" in str(rows[-1])


def test_credential_that_a_read_cuts_from_its_name_is_masked(studio):
    line = "x" * 190 + " password=" + "hunter2" * 28 + "\n"
    recording = overdub.Recording(studio.record("dd", "bs=200", "status=none", stdin=line).path)
    index_contents({"first": recording}, studio / "index")
    texts = items(Index(studio / "index"), "buffers")
    assert "*" * 196 + "\\n" in texts and not any("hunter2" in text for text in texts)
