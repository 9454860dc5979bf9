"""lighttpd, with a corruption that one request in 10,000 causes, and that gdb is to find."""

import http.client
import random
import re
import socket
from contextlib import closing
from pathlib import Path

from overdub.tools.bench.processes import run
from scenarios.framework import HOST, Lab, Session, Stage, check, fetch, scenario

_REQUESTS = 10_000
_MAKE = """
    cmake -S . -B out -DWITH_PCRE2=OFF -DWITH_ZLIB=OFF -DCMAKE_BUILD_TYPE=Own -DCMAKE_C_FLAGS='{}'
    make -j2 -C out lighttpd mod_staticfile
"""
_SEARCH = """
history take count_visit
handle SIGTERM nostop noprint
continue
history search visits.quota != 10080
printf "FIRST SEEN %u\\n", visits.served
watch -l visits.quota
reverse-continue
printf "WRITTEN FOR %s\\n", agent->ptr
"""


@scenario("lighttpd-history")
def history_search(lab: Lab) -> None:
    source, patches = fetch.debian_source("lighttpd"), [Path(__file__).with_name("quota.patch")]
    shipped, debuggable = (
        fetch.build("lighttpd", source, _MAKE.format(flags), patches) / "out/build"
        for flags in ("-O2 -s", "-O0 -g")
    )
    agents = [f"agent-{number}" for number in range(_REQUESTS)]
    guilty = random.randrange(1, _REQUESTS - 100)
    agents[guilty] = agents[guilty].ljust(64, "!")
    take = lab.record(_session(shipped, agents))
    check(take.seen.output.count(b"503") == 16, "the corruption did not show in the last requests")
    take.replay("`-O0 -g`, to search its history", {shipped: debuggable}, differs=False)

    debug = ["overdub", "debug", str(take.recording.path), f"--swap={shipped}={debuggable}"]
    shown = run([*debug, "--batch", "-x", lab.write("search.gdb", _SEARCH)], lab.folder).output
    found = re.findall(r"^(?:FIRST SEEN|WRITTEN FOR) (.*)", shown, re.MULTILINE)
    check(found == [str(guilty + 1), agents[guilty]], f"request {guilty} was not found:\n{shown}")


def _session(build: Path, agents: list[str]) -> Session:
    def session(stage: Stage) -> bytes:
        stage.write("www/page.html", "<p>hello</p>\n")
        configuration = f"""
            server.bind = "{HOST}"
            server.port = {stage.port}
            server.document-root = "{stage.folder}/www"
            server.compat-module-load = "disable"
            server.modules = ("mod_staticfile")
        """
        path = stage.write("lighttpd.conf", configuration)
        statuses = []
        with (
            stage.serve([build / "lighttpd", "-D", "-m", build, "-f", path]),
            closing(http.client.HTTPConnection(HOST, stage.port, 60)) as connection,
        ):
            for agent in agents:
                connection.request("GET", "/page.html", headers={"User-Agent": agent})
                response = connection.getresponse()
                statuses.append(b"%d %d" % (response.status, len(response.read())))
            # lighttpd exits with 1 if it is stopped before it has closed every connection.
            connection.sock.shutdown(socket.SHUT_WR)
            check(not connection.sock.recv(1), "the server sent more than its answers")
        return b"\n".join(statuses)

    return session
