"""The service's routes: the token, uploads, and what a finished job offers."""

import bz2
import gzip
import http.client
import lzma
import re
import subprocess
import tarfile
from contextlib import closing

import httpx
import pytest
from harness import OVERDUB, PATIENCE, Studio
from service_rig import GREETER, TOKEN, archive, serving

import overdub
from overdub.tools.service.app import ROUTERS

SHOUTER = GREETER.replace("hello", "HELLO")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("service")) as service:
        yield service


def test_every_route_needs_the_token(service):
    routes = {
        (method, route.path_format)
        for router in ROUTERS
        for route in router.routes
        for method in route.methods
    }
    paths = service.get("openapi.json")["paths"]
    described = {(method.upper(), path) for path in paths for method in paths[path]}
    assert ("POST", "/api/explorations") in described and described < routes
    routes |= {("GET", "/api/openapi.json"), ("GET", "/docs"), ("OPTIONS", "/api/unknown")}
    wrong = [None, "Bearer wrong", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", TOKEN, b"Bearer \xff"]
    with httpx.Client(base_url=service.url, trust_env=False) as stranger:
        for method, path in routes:
            for value in wrong:
                headers = {"Authorization": value} if value else {}
                answer = stranger.request(
                    method, re.sub(r"{\w+}", "greeter", path), headers=headers
                )
                assert answer.status_code == 401, (method, path, value)


def test_it_listens_on_loopback_and_has_no_pages_from_a_cdn(service):
    assert service.url.startswith("http://127.0.0.1:")
    statuses = [service.api.get(service.url + path).status_code for path in ("docs", "redoc", "")]
    assert statuses == [404, 404, 200]


def test_exploration_offers_its_report_diff_search_and_recording(service, tmp_path):
    job = service.explore(SHOUTER)
    ended = service.ended(job)
    assert (ended["state"], ended["verdict"]) == ("done", "different-output")
    assert service.get(f"{job}/report") == ended["report"]

    page = service.get(f"{job}/rows", changed=True, limit=2, wait=PATIENCE)
    rest = service.get(f"{job}/rows", changed=True, **{"from": page["next"]})
    writes = [row for row in page["rows"] + rest["rows"] if row["first_text"].startswith("write")]
    assert [re.search(r'"(.*)\\n', row["second_text"])[1] for row in writes] == [
        f"HELLO, {name}" for name in "abc"
    ]
    assert len({row["change"] for row in writes}) == 1 and rest["next"] is None
    folded = service.get(f"{job}/diff")
    assert folded["same"] is False and folded["outputs"] == ended["report"]["outputs"]
    graph = service.get(f"{job}/search")
    assert graph["runs"][graph["chosen"]]["cost"] == ended["report"]["search"]["cost"]

    (tmp_path / "saved").write_bytes(service.api.get(f"{job}/recording").content)
    saved = overdub.Recording(tmp_path / "saved")
    assert saved.facts.mutated and overdub.replay(saved).verdict == "identical"

    assert service.api.post(f"{job}/cancel").status_code == 409
    assert service.api.delete(job).status_code == 204
    assert service.api.get(job).status_code == 404
    assert not list(service.data.glob(f"jobs/{ended['id']}*"))


def test_diff_is_refused_once_its_recording_is_another(service):
    packed = service.api.get("recordings/greeter/pack").content
    path = service.folder / "moving.pack"
    path.write_bytes(packed)
    job = service.explore(SHOUTER, recording=str(path))
    assert service.ended(job)["state"] == "done"
    path.write_bytes(packed)
    answer = service.api.get(f"{job}/rows", params={"wait": PATIENCE})
    assert answer.status_code == 400 and "has changed" in answer.text


def test_events_come_in_pages_and_pass_filters(service):
    recorded = list(overdub.Recording(service.folder / "overdub/greeter"))
    events, start = [], 0
    while start is not None:
        page = service.get("recordings/greeter/events", limit=7, wait=PATIENCE, **{"from": start})
        events, start = events + page["events"], page["next"]
    assert [(e["number"], e["name"]) for e in events] == [(e.number, e.name) for e in recorded]
    writes = service.get("recordings/greeter/events", call="wri*,none")["events"]
    assert len(writes) == 3 and '"hello, a\\n"' in writes[0]["text"]
    failed = service.get("recordings/greeter/events", failed=True)["events"]
    assert [e["number"] for e in failed] == [e.number for e in recorded if e.result < 0]
    assert service.get("recordings/greeter/events", task=2)["events"] == []


def test_uploaded_recording_is_validated_against_uploaded_builds(service):
    packed = service.api.get("recordings/greeter/pack").content
    assert service.api.put("recordings/sent", content=packed).json()["command"] == ["sh", "job.sh"]
    assert service.api.put("recordings/sent", content=packed).status_code == 409
    for name, script in (("v1.10", SHOUTER), ("v1.9", GREETER)):
        tar = archive(("./bin/real", tarfile.REGTYPE, script), ("job", tarfile.SYMTYPE, "bin/real"))
        assert service.api.put(f"builds/{name}?unpack=true", content=tar).status_code == 201
    assert (service.data / "builds/v1.9/job").stat().st_mode & 0o7777 == 0o755

    job = service.submit("validations", recordings=["sent"], each=["job.sh=build:v1.*/bin/real"])
    for route in ("recordings/sent", "builds/v1.9"):
        assert service.api.delete(route).status_code == 409
    results = service.ended(job)["report"]["results"]
    assert [result["outcome"] for result in results] == ["same", "differs"]
    assert [cell["differing"] for cell in service.get(f"{job}/table")] == [0, 1]
    for route in ("recordings/sent", "builds/v1.9", "builds/v1.10"):
        assert service.api.delete(route).status_code == 204
    assert "sent" not in [recording["name"] for recording in service.get("recordings")]
    assert service.api.delete("recordings/greeter").status_code == 409


def test_large_upload_is_refused_before_its_body(service):
    with closing(http.client.HTTPConnection(service.url.split("/")[2], timeout=PATIENCE)) as link:
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Length": str(20 * 2**20 + 1)}
        link.request("PUT", "/api/builds/large", headers=headers)
        answer = link.getresponse()
        assert answer.status == 413 and b"20971520 bytes" in answer.read()


def test_upload_of_unstated_size_is_cut_off(service):
    assert service.api.put("builds/large", content=iter([bytes(2**20)] * 21)).status_code == 413
    assert service.api.post("explorations", content=bytes(2**20 + 1)).status_code == 413
    assert not list((service.data / "builds").glob("*large*"))
    assert not list((service.data / "builds").glob(".*"))


@pytest.mark.parametrize(
    "members, complaint",
    [
        ([("../out", tarfile.REGTYPE, "x")], "leads out"),
        ([("a", tarfile.SYMTYPE, "../.."), ("a/out", tarfile.REGTYPE, "x")], "symbolic link"),
        ([("a", tarfile.SYMTYPE, "../../out"), ("a", tarfile.REGTYPE, "x")], "twice"),
        ([("a", tarfile.LNKTYPE, "../../../jobs.sqlite")], "leads out"),
        ([("a", tarfile.FIFOTYPE, "")], "not a file"),
    ],
)
def test_archive_cannot_reach_outside_its_build(service, members, complaint):
    answer = service.api.put("builds/odd?unpack=true", content=archive(*members))
    assert answer.status_code == 400 and complaint in answer.text
    assert not list(service.data.glob("builds/o*"))


@pytest.mark.parametrize("damage", ["header", "cut", "gz", "bz2", "xz"])
def test_damaged_archive_is_refused(service, damage):
    members = [(name, tarfile.REGTYPE, "text") for name in ("one", "two")]
    data = bytearray(gzip.decompress(archive(*members)))
    if damage == "header":
        data[1024] ^= 1
    elif damage == "cut":
        del data[1024:]
    else:
        data = bytearray({"gz": gzip, "bz2": bz2, "xz": lzma}[damage].compress(data + bytes(2**20)))
        data[-6] ^= 1
    answer = service.api.put("builds/odd?unpack=true", content=bytes(data))
    assert answer.status_code == 400 and "archive" in answer.text
    assert not list(service.data.glob("builds/o*"))


def test_archive_that_unpacks_past_the_disk_limit_is_refused(service):
    member = tarfile.TarInfo("large")
    member.size = 201 * 2**20
    assert service.api.put("builds/odd?unpack=true", content=member.tobuf()).status_code == 413


@pytest.mark.parametrize(
    "route, complaint",
    [
        ("recordings/noise", "the upload is not a recording"),
        ("builds/noise?unpack=true", "not a whole tar archive"),
        ("builds/.hidden", "a name has"),
    ],
)
def test_bad_upload_is_named(service, route, complaint):
    answer = service.api.put(route, content=b"noise" * 200)
    assert answer.status_code == 400 and complaint in answer.text


@pytest.mark.parametrize(
    "request_, complaint",
    [
        ({"live": True}, "live: Extra inputs"),
        ({"recording": "missing"}, "no recording 'missing'"),
        ({"recording": "/no/such"}, "does not exist"),
        ({"recording": "a\0b"}, "recording:"),
        ({"swap": ["job.sh=nowhere"]}, "cannot swap in nowhere"),
        ({"swap": ["job.sh=build:none"]}, "no build named 'none'"),
        ({"swap": ["job.sh=/bin/true", "./job.sh=/bin/false"]}, "swapped twice"),
        ({"only": ["pipes"]}, "only.0"),
        ({"ignore": ["("]}, "not a regular expression"),
        ({"ignore": ["a{99999999999999999999}"]}, "not a regular expression"),
        ({"ignore": ["(" * 5000]}, "not a regular expression"),
        ({"limits": {"disk": "1T"}}, "limits.disk may be at most"),
        ({"limits": {"memory": "much"}}, "limits.memory takes a size"),
    ],
)
def test_bad_request_is_refused_at_once(service, request_, complaint):
    answer = service.api.post("explorations", json={"recording": "greeter"} | request_)
    assert answer.status_code == 400 and complaint in answer.json()["detail"]


def test_candidate_that_another_swap_undoes_is_refused_at_once(service):
    swaps = {"each": ["job.sh=/bin/tru[e]"], "swap": ["job.sh=/bin/false"]}
    answer = service.api.post("validations", json={"recordings": ["greeter"]} | swaps)
    assert answer.status_code == 400 and "swapped twice" in answer.json()["detail"]


@pytest.mark.parametrize("body", ["", "null", "[]"])
def test_body_must_be_an_object(service, body):
    headers = {"Content-Type": "application/json"}
    answer = service.api.post("explorations", content=body, headers=headers)
    assert (answer.status_code, answer.json()) == (
        400,
        {"detail": "the body must be a JSON object"},
    )


def test_data_that_is_a_file_is_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    command = [OVERDUB, "serve", "--port", "0", "--data", tmp_path / "file"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 2 and "it is not a directory" in result.stderr


def test_port_in_use_is_a_clear_error(service, tmp_path):
    port = service.url.split(":")[2].strip("/")
    command = [OVERDUB, "serve", "--port", port, "--data", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 2 and "Address already in use" in result.stderr


def test_swaps_are_judged_as_by_the_command(service):
    (service.folder / "apart").mkdir()
    apart = Studio(service.folder / "apart")
    apart.write("mean", "echo token=one")
    new = apart.write("new", "echo token=two")
    take = str(apart.record("sh", "mean").path)

    def ended(kind, **request):
        return service.ended(service.submit(kind, **request))["report"]

    found = ended("explorations", recording=take, swap=[f"./mean={new}"], index=False)
    assert found["outputs"][0]["difference"]["replayed"] == "###\n"
    found = ended("explorations", recording=take, swap=[f"./maen={new}"], index=False)
    assert found["verdict"] == "inconclusive" and str(apart / "mean") in found["reason"]
    found = ended("validations", recordings=[take], each=[f"./mean={new}"], show_secrets=True)
    assert found["results"][0]["outputs"][0]["difference"]["replayed"] == "two\n"
    job = service.submit("validations", recordings=[take], swap=[f"mean={new}"], ignore=["one|two"])
    assert service.ended(job)["verdict"] == "same-output"
    assert service.get(f"{job}/table")[0]["ignored"] == 6
