"""The page keeps the user's place and input, and says so when what it shows is no longer true."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from harness import OVERDUB, PATIENCE, Studio, wait_until
from page_rig import SELECTED, browser, button, enter, page, send, service  # noqa: F401
from playwright.sync_api import expect
from service_rig import GREETER, Service, archive

# ruff: noqa: F811

EVENT = f".log > .list {SELECTED}"


@pytest.fixture(scope="module")
def studio(service):
    (service.folder / "studio").mkdir()
    return Studio(service.folder / "studio")


@pytest.fixture(scope="module")
def packs(service, studio):
    """The greeter's, and another."""
    other = studio.record("echo", "other").path
    assert service.api.post("recordings", json={"path": str(other)}).status_code == 201
    return [service.api.get(f"recordings/{name}/pack").content for name in ("greeter", other.name)]


def replace(service, route, content):
    service.api.delete(route)
    assert service.api.put(route, content=content).status_code == 201


def test_recordings_made_with_o_are_listed_or_can_be_opened(page, service, studio):
    enter(page, service, "recordings")
    expect(page.get_by_role("link", name="greeter", exact=True)).to_be_visible()
    Studio(service.folder).run(OVERDUB, "record", "-o", "monday", "--", "true")
    expect(page.get_by_role("link", name="monday", exact=True)).to_be_visible()
    Studio(service.folder).run(OVERDUB, "pack", "monday", "-o", "monday.any")
    expect(page.get_by_role("link", name="monday.any", exact=True)).to_be_visible()

    studio.run(OVERDUB, "record", "-o", "elsewhere", "--", "true")
    button(page, "Open a path…").click()
    page.get_by_label("Path").fill(str(studio / "nowhere"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("it does not exist")
    page.get_by_label("Path").fill(str(studio / "elsewhere"))
    page.keyboard.press("Enter")
    expect(page.locator("h1 .name")).to_have_text("elsewhere")


def test_filter_finds_text_anywhere_in_a_read_or_a_write(page, service, studio):
    text = f"{'x' * 5000} needle {'y' * 300}"
    path = studio.record("sh", "-c", "tee copy | cat", stdin=text).path
    id = service.api.post("recordings", json={"path": str(path)}).json()["id"]
    enter(page, service, f"recordings/{id}")
    page.get_by_label("Filter").fill("needle")
    rows = page.locator(".log > .list .row")
    calls = [r"read(0<stdin>", "write(1<pipe", "write(3<copy>", "read(0<pipe", "write(1<stdout>"]
    expect(rows).to_have_count(len(calls))
    for call in calls:
        rows.filter(has_text=call).click()
        expect(page.locator(".details .whole")).to_contain_text(call)
        expect(page.locator(".details .data")).to_have_text(text)
        expect(page.locator(".details mark")).to_have_text("needle")
    page.reload()
    expect(page.locator(EVENT)).to_contain_text(calls[-1])
    expect(rows).to_have_count(len(calls))


def test_click_on_the_timeline_lifts_a_filter_that_hides_its_event(page, service):
    enter(page, service, "recordings/greeter")
    page.get_by_label("Filter").fill("call:write")
    expect(page.locator(EVENT)).to_contain_text("hello, a")
    page.locator(".chart canvas").click(position={"x": 1, "y": 30})
    expect(page.locator(EVENT)).to_contain_text("execve")
    expect(page.locator(".filter-status")).to_contain_text("The filter hid event 0")
    button(page, "Restore it").click()
    expect(page.locator(EVENT)).to_contain_text("hello, a")


@pytest.mark.parametrize("view", ["recording", "log"])
def test_address_keeps_the_event_and_the_filter(page, service, view):
    job = view == "log" and service.explore(GREETER.replace("hello", "bye"))
    enter(page, service, job or "recordings/greeter")
    page.get_by_label("Filter").fill("call:write")
    expect(page.locator(".tally")).to_contain_text("3 of")
    page.locator(".log > .list .row").filter(has_text="hello, b").click()

    def is_there():
        expect(page.locator(".tally")).to_contain_text("3 of")
        expect(page.locator(EVENT)).to_contain_text("hello, b")
        expect(page.get_by_label("Filter")).to_have_value("call:write")

    page.get_by_role("link", name="Builds").click()
    expect(page.locator("h1")).to_have_text("Builds")
    page.go_back()
    is_there()
    page.reload()
    is_there()
    copied = page.evaluate("location.href")
    page.goto("about:blank")
    page.goto(copied)
    is_there()


def test_archive_with_a_flipped_byte_is_refused(page, service):
    data = bytearray(archive(("app", b"0", random.Random(1).randbytes(1 << 16).hex()), level=0))
    data[len(data) // 2] ^= 1
    enter(page, service, "builds")
    send(page, **{"flipped.tar.gz": bytes(data)})
    expect(page.locator(".tray li")).to_contain_text("not stored: cannot unpack the archive: CRC")
    assert "flipped" not in [build["name"] for build in service.get("builds")]


def test_each_upload_has_a_result_wherever_the_user_goes(page, service, packs):
    held = []
    page.route("**/api/recordings/one", lambda route: held.append(route))
    enter(page, service, "recordings")
    send(page, **{"one.pack": packs[1], "two.pack": packs[1][:-9], "月曜.pack": packs[1]})
    page.get_by_role("link", name="Builds").click()
    expect(page.locator("h1")).to_have_text("Builds")
    wait_until(lambda: page.evaluate("true") and held)
    held[0].continue_()
    results = ["stored as one", "not stored: the upload is", "stored as 月曜"]
    expect(page.locator(".tray li")).to_contain_text(results)
    expect(page.locator("dialog")).to_have_count(0)
    page.get_by_role("link", name="Recordings").click()
    page.get_by_role("link", name="月曜").click()
    expect(page.locator(EVENT)).to_contain_text("other")


def test_replaced_upload_is_not_mixed_with_the_open_one(page, service, packs):
    replace(service, "recordings/same", packs[0])
    old = service.get("recordings/same")["version"]
    enter(page, service, "recordings/same")
    expect(page.locator(EVENT)).to_contain_text("job.sh")
    replace(service, "recordings/same", packs[1])
    expect(page.locator(".subject")).to_contain_text("has been replaced by another")
    expect(button(page, "Delete")).to_be_disabled()
    for method, route in (("DELETE", ""), ("GET", "/parts/events.text.0"), ("GET", "/pack")):
        answer = service.api.request(method, f"recordings/same{route}", params={"version": old})
        assert answer.status_code == 409
    button(page, "Open the new one").click()
    expect(page.locator(EVENT)).to_contain_text("other")


def test_result_tells_of_a_replaced_build(page, service):
    replace(service, "builds/next", GREETER.encode())
    old = next(build["version"] for build in service.get("builds") if build["name"] == "next")
    job = service.submit("validations", recordings=["greeter"], each=["job.sh=build:next"])
    enter(page, service, job)
    expect(button(page, "Again…")).to_be_visible()
    replace(service, "builds/next", GREETER.upper().encode())
    expect(page.locator(".subject")).to_contain_text("The swapped file next has been replaced")
    button(page, "Explore").click()
    expect(page.locator("dialog")).to_contain_text("cannot be replayed again")
    assert service.api.delete("builds/next", params={"version": old}).status_code == 409


def test_again_starts_from_the_jobs_own_request(page, service, packs):
    for name, pack in zip(("left", "right"), packs, strict=True):
        replace(service, f"recordings/{name}", pack)
    options = {"events_only": True, "timeout": 77, "limits": {"seconds": 99}}
    job = service.submit("diffs", first="right", second="left", **options)
    enter(page, service, job)
    button(page, "Again…").click()
    with page.expect_response("**/api/diffs"):
        button(page, "Diff").click()
    again = service.get("diffs")[0]
    assert again["id"] not in job
    assert again["request"] == service.get(job)["request"]

    for route in (job, f"diffs/{again['id']}"):
        service.ended(route)
    page.wait_for_url(f"**/{again['id']}/*")
    assert service.api.delete("recordings/left").status_code == 204
    button(page, "Again…").click()
    expect(page.locator("dialog .warning")).to_have_text(
        "left has been deleted since that job ran."
    )
    expect(page.get_by_label("Second").locator(":checked")).to_contain_text("gone")
    assert not page.locator("form").evaluate("form => form.checkValidity()")


def test_recording_in_progress_says_so_with_one_count(page, service):
    command = [OVERDUB, "record", "-o", service.folder / "going", "--", "cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        wait_until(lambda: service.api.get("recordings/going").json().get("events"))
        enter(page, service, "recordings/going")
        expect(page.locator(".subject")).to_contain_text("It is still being recorded")
        count = page.locator(".tally").inner_text()
        expect(page.locator(".subject .line span").first).to_have_text(count)
        assert "truncated" not in page.locator(".subject").inner_text()
        process.communicate(timeout=PATIENCE)
    expect(page.locator(".subject")).to_contain_text("It has ended since")
    button(page, "Show the rest").click()
    expect(page.locator(".subject .line")).to_contain_text("exit 0")
    expect(page.locator(".tally")).to_have_text(
        f"{service.get('recordings/going')['events']} events"
    )


def test_recording_that_lacks_a_file_says_which(page, service, studio):
    path = shutil.move(studio.record("tr", "z", "y").path, service.folder / "lacking")
    assert service.get("recordings/lacking")["missing"] == []
    for name in os.listdir(path / "files"):
        (path / "files" / name).unlink()
    enter(page, service, "recordings")
    expect(page.locator("tr").filter(has_text="lacking")).to_contain_text("lacks files")
    page.get_by_role("link", name="lacking").click()
    expect(page.locator(".subject .warning")).to_contain_text("so it cannot be replayed: /")
    expect(page.locator(EVENT)).to_contain_text("execve")


def test_odd_token_works_and_a_stopped_service_is_waited_for(page, tmp_path):
    service = Service(tmp_path, token='100%sure%41"')
    service.start()
    try:
        page.goto(f"{service.url}#token={service.token}")
        expect(page.locator("h1")).to_have_text("Recordings")
    finally:
        service.stop()
    expect(page.locator(".lost")).to_be_visible()
    page.get_by_role("link", name="Jobs").click()
    page.get_by_role("link", name="Builds").click()
    service.options = "--port", service.url.split(":")[2].strip("/")
    service.start()
    try:
        expect(page.locator("h1")).to_have_text("Builds")
        expect(page.locator(".lost")).to_be_hidden()
    finally:
        service.stop()


def test_form_explains_keeps_its_input_and_starts_one_job(page, service):
    enter(page, service, "recordings/greeter")
    button(page, "Validate…").dblclick()
    expect(page.locator(".help")).to_contain_text(["several candidates", "in the place of"])
    page.get_by_label("Swap").get_by_role("button", name="job.sh").click()
    page.mouse.click(5, 400)
    swapped = page.get_by_label("Swap").get_by_placeholder("Recorded path")
    expect(swapped).to_have_value(str(service.folder / "job.sh"))
    before = len(service.get("jobs"))
    button(page, "Validate").dblclick()
    expect(button(page, "Again…")).to_be_visible()
    assert len(service.get("jobs")) == before + 1
    button(page, "Explore").dblclick(delay=50)
    expect(page.get_by_role("tab", name="Report")).to_be_visible()
    assert len(service.get("jobs")) == before + 2


def test_warnings_stand_beside_the_verdict_and_the_mutated_recording_has_a_name(page, service):
    job = service.explore(GREETER + "/bin/echo late\n")
    ended = service.ended(job)
    assert ended["mutated"].startswith("greeter+changed-")
    assert service.get(f"recordings/{ended['id']}")["name"] == ended["mutated"]
    enter(page, service, job)
    expect(page.locator(".subject .warning").filter(has_text="today's host")).to_be_visible()
    page.get_by_role("link", name="Recordings").click()
    expect(page.get_by_role("link", name=ended["mutated"])).to_be_visible()


def test_jobs_of_the_first_release_still_open(page, service):
    """Those have no stamps but the recording's, no written files, and fewer fields."""
    script = GREETER.replace("hello", "ahoy")
    explored = service.explore(script)
    validated = service.submit("validations", recordings=["greeter"], swap=["job.sh=/bin/true"])
    compared = service.submit("diffs", first="greeter", second=service.ended(explored)["id"])
    later = {"labels", "stamps", "swap_stamps", "show_secrets", "ignore_field", "exchanges"}
    later |= {"upstream", "steady", "thread_order", "effects", "unused", "role"}

    def older(text):
        def without(found):
            return {name: value for name, value in found.items() if name not in later}

        return text and json.dumps(json.loads(text, object_hook=without))

    for job in (explored, validated, compared):
        id = service.ended(job)["id"]
        shutil.rmtree(service.data / "jobs" / id / "results/files", ignore_errors=True)
        with closing(sqlite3.connect(service.data / "jobs.sqlite")) as database, database:
            database.create_function("older", 1, older)
            fields = ", ".join(f"{one} = older({one})" for one in ("request", "report", "details"))
            database.execute(f"UPDATE jobs SET {fields} WHERE id = ?", (id,))
        assert service.get(job)["outdated"] == []
    enter(page, service, validated)
    expect(page.locator(".page .title")).to_contain_text("greeter")
    for job in (compared, explored):
        page.goto(f"{service.url}#/{job}")
        expect(page.locator(".pair.replaced").filter(has_text="ahoy, c")).to_be_visible()
        assert '"contents"' in service.api.get(f"{job}/diff.html").text
    page.get_by_role("tab", name="Files").click()
    expect(page.locator(".notice")).to_contain_text("run it again")


def test_long_name_fits_a_narrow_window(page, service, packs):
    name = "n" * 120
    replace(service, f"recordings/{name}", packs[0])
    job = service.explore(GREETER + "echo more\n", recording=name)
    service.ended(job)
    page.set_viewport_size({"width": 700, "height": 700})
    enter(page, service, "recordings")
    views = {
        "recordings": "td.wide",
        "jobs": "td.wide",
        f"recordings/{name}": "h1 .name",
        job: "h1 .name",
    }
    for route, selector in views.items():
        page.goto(f"{service.url}#/{route}")
        expect(page.locator("main")).to_contain_text(name)
        assert page.locator(selector).first.bounding_box()["width"] > 100, route
        widths = "[document.documentElement, ...document.querySelectorAll('.page, .subject')]"
        assert page.evaluate(f"{widths}.every(one => one.scrollWidth <= 700)"), route
