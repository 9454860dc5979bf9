"""The exchanges and the written files of a replay, in a browser."""

import gzip
import http.client
import re
import subprocess
import sys
from array import array
from contextlib import closing

import pytest
from dask_rig import farm  # noqa: F401
from harness import OVERDUB, PATIENCE, PROGRAMS, Studio, free_port, listening
from page_rig import SELECTED, browser, button, enter, long_diff, page, service  # noqa: F401
from playwright.sync_api import expect
from service_rig import serving
from shop_rig import record_shop
from window_rig import await_window

from overdub.explorer.index.index import BLOCK, Index, writing
from overdub.explorer.index.lists import ListWriter
from overdub.tools.service.page import standalone

# ruff: noqa: F811

TARGETS = ["/items/2?token=s3cret", "/items/12", "/items/3", "/items/22", "/items/4", "/items/7"]
"""The first connection has four of them, of which three get another price."""
ARROW = "\N{RIGHTWARDS ARROW}"


@pytest.fixture(scope="module")
def shop(service):
    return record_shop(service.folder, TARGETS)


@pytest.fixture(scope="module")
def priced(service, shop):
    options = {"env": ["CHANGE=price server"], "ignore_field": ["header.server"]}
    return service.submit("explorations", recording=str(shop), **options)


def field(page, path):
    return page.locator(".answers tr").filter(has=page.locator("th", has_text=path)).locator("td")


def test_exploration_opens_on_every_changed_exchange(page, service, priced):
    enter(page, service, priced)
    expect(page.get_by_role("tab", selected=True)).to_have_text("Exchanges4")
    expect(page.locator(".tabline")).to_contain_text("4 of 6 exchanges differ")
    expect(page.locator(".toolbar .segments button")).to_have_text(["Changed4", "Same2", "All6"])
    expect(page.locator(".groups .different button")).to_have_text(["GET /items/*4body.price"])
    changes = [f"body.price {item}00 {ARROW} {item}01" for item in (2, 12, 22, 7)]
    expect(page.locator(".entry .change")).to_have_text(changes)
    assert len(set(page.locator(".entry .peer").all_inner_texts()[:3])) == 1

    expect(page.locator(".asked")).to_contain_text("header.host127.0.0.1")
    expect(field(page, "body.price").locator("mark")).to_have_text(["200", "201"])
    expect(field(page, "body.offers[1].rank")).to_have_text(["1", "1"])
    expect(page.locator("tr.ignored")).to_have_text("header.servernot countedshop/1shop/2")
    expect(page.locator(".upstream summary")).to_have_text([f"price 2{ARROW} 200"])
    assert "s3cret" not in page.locator("main").inner_text()

    page.keyboard.press("j")
    expect(page.locator(".upstream summary")).to_have_text([f"price 12{ARROW} 1200"])
    page.get_by_label("Filter").fill("body.price=2201")
    expect(page.locator(".entry .request")).to_have_text(["GET /items/22"])
    page.reload()
    expect(page.locator(".entry .request")).to_have_text(["GET /items/22"])
    page.keyboard.press("Enter")
    expect(page.locator(SELECTED)).to_contain_text("GET /items/22")
    expect(page.get_by_role("tab", selected=True)).to_have_text("Log")
    page.go_back()
    expect(page.locator(".exchange > header")).to_contain_text("GET /items/22")


def visit(port):
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as client:
        for _ in range(4):
            client.request("GET", "/")
            client.getresponse().read()


@pytest.fixture(scope="module")
def visited(service):
    """One connection has asked the same four times, and steady replays judge the change."""
    (folder := service.folder / "visits").mkdir()
    port = free_port()
    command = sys.executable, "-S", PROGRAMS / "visits.py", port
    with Studio(folder).serve(*command, ready=listening(port)) as path:
        visit(port)
    return service.submit("explorations", recording=str(path), env=["CHANGE=1"])


def test_steady_replays_give_both_answers_in_full(page, service, visited):
    assert service.ended(visited)["report"]["steady"]
    enter(page, service, visited)
    expect(page.locator(".entry.different")).to_have_count(1)
    expect(page.locator(".remarks")).to_contain_text("Both answers are from steady replays")
    items = " ".join(f"item{n}" for n in range(400))
    expect(field(page, "body.page")).to_have_text([f'"old {items} old"', f'"new {items} new"'])
    expect(field(page, "body.visit")).to_have_text(["3", "3"])
    expect(page.locator("tr.counts-against th")).to_have_text(["body.page"])
    page.keyboard.press("a")
    expect(page.locator(".entry .sign")).to_have_text(["", "", "\N{NOT EQUAL TO}", ""])
    (kept,) = service.data.glob(f"jobs/{visited.partition('/')[2]}/*/testimony")
    assert b"s3cret" not in gzip.decompress(kept.read_bytes())


def test_long_line_is_marked_only_where_it_differs(page, service, visited):
    enter(page, service, visited)
    expect(field(page, "body.page").locator("mark")).to_have_text(["old", "old", "new", "new"])


def test_window_claims_no_exact_replay_and_no_lost_output(page, service):
    (folder := service.folder / "window").mkdir()
    port = free_port()
    command = sys.executable, "-S", PROGRAMS / "visits.py", port
    with Studio(folder).serve(*command, ready=listening(port), last="3s") as path:
        await_window(path)
        visit(port)
    enter(page, service, service.submit("explorations", recording=str(path), env=["CHANGE=1"]))
    expect(field(page, "body.visit")).to_have_text(["3", "3"])
    page.get_by_role("tab", name="Outputs").click()
    expect(page.locator(".output > header .dim").first).to_have_text(re.compile(r"^[\d.]+ kB$"))
    page.get_by_role("tab", name="Search").click()
    expect(page.locator("main")).to_contain_text("Steady replays alone judge a window")


def test_log_folds_none_of_a_few_changed_answers(page, service):
    enter(page, service, service.explore('while read -r name; do echo "$name, hi"; done\n'))
    written = page.locator(".pair.replaced .new").filter(has_text="write(")
    expect(written).to_contain_text([f"{name}, hi" for name in "abc"])


def test_changed_upstream_request_stands_under_its_cause(page, service, shop):
    enter(page, service, service.submit("explorations", recording=str(shop), env=["CHANGE=ask"]))
    expect(page.locator(".entry.undecided .request")).to_have_text(["GET /items/7"])
    expect(page.locator(".exchange .warning")).to_contain_text("the recording has no answer")
    requests = page.locator(".upstream summary")
    expect(requests).to_have_text([f"droppedprice 7{ARROW} 700", "addedcost 7"])


def test_recording_has_the_same_list(page, service, shop):
    enter(page, service, f"recordings/{shop.name}/exchanges")
    expect(page.locator(".entry")).to_have_count(6)
    page.get_by_text("GET /items/3").click()
    expect(field(page, "body.price")).to_have_text(["300"])
    expect(page.locator(".upstream summary")).to_have_text([f"price 3{ARROW} 300"])
    assert "s3cret" not in page.locator("main").inner_text()


def test_saved_page_has_them_masked(page, service, shop, tmp_path):
    changed, saved = tmp_path / "changed", tmp_path / "diff.html"
    replay = [OVERDUB, "replay", shop, "--env", "CHANGE=token", "-o", changed]
    subprocess.run(replay, timeout=PATIENCE, check=True)
    diff = [OVERDUB, "diff", shop, changed, "--html", saved]
    assert subprocess.run(diff, timeout=PATIENCE).returncode == 1
    page.goto(saved.as_uri())
    expect(page.locator(".entry.different")).to_have_count(6)
    expect(field(page, "body.token")).to_have_text(["*" * 12, "*" + "#" * 11])
    page.get_by_label("Filter").fill("s3cret")
    expect(page.locator(".entry")).to_have_count(0)
    page.get_by_role("tab", name="Log").click()
    page.get_by_label("Filter").fill("on:127.0.0.1 Set-Cookie")
    expect(page.locator(".details .data").first).to_contain_text("id=**********\\r")


def test_million_exchanges_group_and_scroll(page, tmp_path):
    rows, rare = 1_000_000, 765_432
    with writing(tmp_path / "contents") as index:
        group = array("i", [0]) * rows
        group[rare] = 1
        index.column("exchanges.group", group)
        items = {
            "lines": '[0,"GET /%d","c","200"]',
            "details": '{"title":"GET /%d","state":"same"}',
        }
        for name, item in items.items():
            index.column(f"exchanges.{name}.starts", array("i", range(0, rows, BLOCK)))
            for start in range(0, rows, BLOCK):
                block = ",".join(item % n for n in range(start, min(rows, start + BLOCK)))
                index.block(f"exchanges.{name}", start // BLOCK, [f"[{block}]"])
        ListWriter(index, "values").close()
        usual = {"is_request": True, "route": "GET /*", "fields": []}
        groups = [{"state": "same", "count": rows - 1}, {"state": "different", "count": 1}]
        index.json("contents", {"groups": [usual | one for one in groups], "compared": True})
    saved = tmp_path / "long.html"
    saved.write_text(standalone(long_diff(tmp_path / "index", 10, 0), Index(tmp_path / "contents")))
    page.goto(f"{saved.as_uri()}#/exchanges")
    for key, row in (("", rare), ("a", rare), ("j", rare + 1), ("G", rows - 1), ("g", 0)):
        page.keyboard.type(key)
        expect(page.locator(".exchange > header b")).to_have_text(f"GET /{row}")
    page.locator(".list").hover()
    page.mouse.wheel(0, 20 * 500_000)
    expect(page.locator(".entry .request").first).to_have_text("GET /500000")
    assert page.locator(".entry").count() < 50
    page.get_by_label("Filter").fill("/12345")
    expect(page.locator(".tally")).to_have_text("11 of 1,000,000 exchanges")


WRITER = r"""
echo "<b>200</b> the culprit password=hunter2" >access.log
printf '\377' >"$(printf 'odd\377 #?.bin')"; chmod 0 odd*
ln -s job.sh link
"""


def test_written_files_can_be_read_and_downloaded(page, service):
    job = service.explore(WRITER)
    service.ended(job)
    log, link, odd = service.get(f"{job}/files")
    assert (log["path"], link["link"]) == (str(service.folder / "access.log"), "job.sh")
    assert service.api.get(f"{job}/{odd['route']}").content == b"\xff"
    assert service.api.get(f"{job}/{link['route']}").status_code == 409
    assert service.api.get(f"{job}/files{service.folder}/job.sh").status_code == 404

    enter(page, service, f"{job}/files")
    expect(page.locator(".written pre")).to_have_text("<b>200</b> the culprit password=*******")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.path().read_text() == "<b>200</b> the culprit password=hunter2\n"
    page.keyboard.press("G")
    expect(page.locator(".written pre")).to_have_text("\\xff")


def test_job_runs_on_a_separate_cluster(page, farm):
    (folder := farm.hidden / "page").mkdir()
    with serving(folder, "--scheduler", farm.address) as service:
        Studio(folder).write("new.sh", "echo from afar >note\n")
        enter(page, service, "recordings/greeter")
        button(page, "Explore…").click()
        button(page, "job.sh").click()
        page.keyboard.type("new.sh\n")
        expect(page.locator("h1 .badge")).to_have_text("different output")
        page.get_by_role("tab", name="Files").click()
        expect(page.locator(".written pre")).to_have_text("from afar")
        page.get_by_role("tab", name="Report").click()
        expect(page.locator(".facts")).to_contain_text("Workertcp://127.0.0.1:")
