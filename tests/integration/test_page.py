"""The web page and the page of `diff --html`, in headless Chromium."""

import subprocess

from harness import OVERDUB, PATIENCE, Studio
from page_rig import browser, enter, long_diff, page, service  # noqa: F401
from playwright.sync_api import expect
from service_rig import GREETER, SPIN, TOKEN
from shop_rig import record_shop

from overdub.tools.service.page import standalone

# ruff: noqa: F811

MARKUP = "</script><script>hit=1</script><img src=x onerror=hit=1>"
SELECTED = '.pair[aria-selected="true"]'


def require_text(page, selector):
    expect(page.locator(selector).filter(has_text=MARKUP).first).to_be_visible()
    assert page.evaluate("[window.hit, document.querySelectorAll('img, main script').length]") == [
        None,
        0,
    ]


def test_last_input_is_the_request_and_not_a_file_read_since(page, tmp_path):
    studio = Studio(tmp_path)
    studio.write("settings", "small\n")
    paths = [
        studio.record("sed", "-n", "-e", "R settings", "-e", last, stdin="request\n").path
        for last in ("a one", "a two")
    ]
    html = tmp_path / "diff.html"
    subprocess.run([OVERDUB, "diff", *paths, "--events-only", "--html", html], timeout=PATIENCE)
    page.goto(html.as_uri())
    page.locator(".pair").filter(has_text="write(").first.click()
    expect(page.locator("dl").filter(has_text="last input")).to_contain_text("<stdin>")


def test_recorded_markup_stays_text(page, service, tmp_path):
    studio = Studio(service.folder)
    script = 'read -r line; echo "$line"; exec 3<"$0"; read -r line <&3 || :'
    name = "<img src=x onerror=hit=1>"
    studio.write(name, MARKUP)
    path = service.folder / "overdub" / name
    studio.record("sh", "-c", script, name, MARKUP, stdin=MARKUP + "\n").path.rename(path)
    command = ["sh", "-c", script.replace('"$line"', '"> $line"'), name, MARKUP]
    job = service.submit("explorations", recording=name, command=command)
    ended = service.ended(job)

    enter(page, service, "recordings")
    require_text(page, "td")
    page.get_by_role("link", name=name, exact=True).click()
    require_text(page, ".lane")
    page.get_by_label("Filter").fill("onerror")
    require_text(page, ".row.side")
    page.goto(f"{service.url}#/jobs")
    require_text(page, "td")
    page.goto(f"{service.url}#/{job}/log")
    require_text(page, ".pair")
    page.keyboard.press("2")
    require_text(page, ".panes .new")

    saved = tmp_path / "diff.html"
    mutated = service.get(f"recordings/{ended['id']}")["path"]
    assert subprocess.run([OVERDUB, "diff", path, mutated, "--html", saved]).returncode == 1
    assert "<script>" not in saved.read_text() and "<img" not in saved.read_text()
    page.goto(saved.as_uri())
    require_text(page, ".pair")
    page.keyboard.press("2")
    require_text(page, ".panes .new")


def test_user_signs_in_explores_watches_and_cancels(page, service):
    (service.folder / "spin.sh").write_text("echo started\n" + SPIN)
    page.goto(service.url)
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("does not know this token")).to_be_visible()
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="greeter").first.click()
    expect(page.locator(".timeline")).to_be_visible()

    page.keyboard.press("e")
    page.get_by_placeholder("Recorded path").fill("job.sh")
    page.get_by_placeholder("New file").fill("missing.sh")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("cannot swap in missing.sh")
    page.get_by_placeholder("New file").fill("spin.sh")
    page.keyboard.press("Enter")
    expect(page.locator(".progress")).to_contain_text("replaying")
    expect(page.locator(".graph .end")).to_contain_text("running")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("h1 .badge")).to_have_text("cancelled")


def test_table_of_releases_leads_to_an_exploration(page, service):
    enter(page, service, "builds")
    scripts = {"r2": GREETER, "r10": GREETER.replace("hello", "bye")}
    files = [
        {"name": name, "mimeType": "text/plain", "buffer": script.encode()}
        for name, script in scripts.items()
    ]
    expect(page.locator("h1")).to_have_text("Builds")
    page.locator("input[type=file]").set_input_files(files)
    expect(page.get_by_text("build:r10")).to_be_visible()
    job = service.submit("validations", recordings=["greeter"], each=["job.sh=build:r*"])
    page.goto(f"{service.url}#/{job}")
    expect(page.locator(".cell")).to_have_text(["same", "differs"])
    expect(page.locator("td.first")).to_have_text("r10")
    expect(page.locator(".panes .new mark").first).to_have_text("bye")

    page.keyboard.press("Enter")
    expect(page.locator(".repeats")).to_have_text("\N{MULTIPLICATION SIGN}3")
    page.keyboard.press("3")
    expect(page.locator(".graph .end.chosen")).to_contain_text("cost")
    with page.expect_download() as download:
        page.get_by_role("button", name="Recording").click()
    assert download.value.path().read_bytes().startswith(b"overdub")


def test_exchanges_are_shown_as_text(page, service):
    take = str(record_shop(service.folder, ["/<img/src=x/onerror=hit=1>/2", "/items/7"]))
    options = {"env": ["CHANGE=price server ask"], "ignore_field": ["header.server"]}
    enter(page, service, service.submit("validations", recordings=[take], **options))
    rows = page.locator(".exchanges tbody tr")
    expect(rows.first).to_have_text("GET /<img/src=x/onerror=hit=1>/2body.price200201")
    undecided, added = (rows.filter(has_text="cost 7").nth(index) for index in range(2))
    expect(undecided).to_contain_text("GET /items/7the recording has no answer")
    expect(added).to_contain_text("cost 7GET /items/7")
    assert page.locator("img").count() == 0
    page.keyboard.press("Enter")
    expect(page.get_by_role("tab", selected=True)).to_contain_text("Exchanges")
    expect(page.locator(".exchange > header b")).to_have_text("GET /<img/src=x/onerror=hit=1>/2")
    assert page.locator("img").count() == 0


def test_million_rows_fold_filter_and_scroll(page, tmp_path):
    saved = tmp_path / "long.html"
    saved.write_text(standalone(long_diff(tmp_path / "index", 1_000_000, rare=765_432)))
    page.goto(saved.as_uri())
    expect(page.locator(".repeats")).to_contain_text("100,000")
    steps = [("", 9), ("]", 19), ("n", 765_432), ("f", 765_432), ("n", 765_439), ("G", 999_999)]
    for key, row in steps:
        page.keyboard.type(key)
        expect(page.locator(SELECTED)).to_contain_text(f"write({row})")
    assert page.locator(".row").count() < 50

    page.keyboard.type("#500000\n")
    expect(page.locator(SELECTED)).to_contain_text("write(500000)")
    page.keyboard.type("/(12345 -is:replaced\n")
    expect(page.locator(".tally")).to_contain_text("10 of 1,000,000 rows")
    page.keyboard.press("Escape")
    page.keyboard.type("fg")
    page.locator(".list").hover()
    page.mouse.wheel(0, 20 * 1000)
    expect(page.locator(".layer .row").first).to_contain_text("write(1000)")
