"""The GitHub Action and the GitLab job, with their steps run as each system runs them.

Only the installation is left out: `python3 -m venv` gives this environment, and pip does nothing.
"""

import re
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
JOB = yaml.safe_load((ROOT / "templates/gitlab.yml").read_text())[".overdub"]
PYTHON = f"""#!/bin/sh
[ "$2" = venv ] || exec {sys.executable} "$@"
mkdir -p "$3/bin" && cp "$0" "$3/bin/python" && ln -s /bin/true "$3/bin/pip"
"""


@pytest.fixture
def runner(studio):
    (studio / "bin").mkdir()
    studio.write("bin/python3", PYTHON, 0o755)
    studio.write("bin/sysctl", "#!/bin/sh\necho 1\n", 0o755)
    studio.write("bin/sudo", '#!/bin/sh\necho "$@" >>as-root\n', 0o755)
    studio.write("job.sh", "echo one")
    studio.write("same.sh", "printf '%s\\n' one")
    studio.write("other one.sh", "echo '::error::two'")
    studio.record("sh", "job.sh").path.rename(studio / "my take")
    return studio


def shell(runner, script, variables):
    settings = [f"{name}={value}" for name, value in variables.items()]
    return runner.run(
        "env", *settings, "bash", "-eo", "pipefail", "-c", f"PATH=$PWD/bin:$PATH\n{script}"
    )


def github(runner, machine="self-hosted", **given):
    inputs = {name: about.get("default", "") for name, about in ACTION["inputs"].items()}
    inputs |= {"recordings": "my t*\n", "swap": "job.sh=same.sh", "wheel": "a.whl"} | given
    context = {
        "GITHUB_ACTION_PATH": ROOT,
        "GITHUB_OUTPUT": runner.write("output", ""),
        "GITHUB_STEP_SUMMARY": runner.write("summary", ""),
        "RUNNER_ENVIRONMENT": machine,
        "RUNNER_TEMP": runner / "temp",
    }
    (runner / "temp/overdub/bin/pip").unlink(missing_ok=True)
    for step in ACTION["runs"]["steps"]:
        assert "${{" not in step["run"], "an input must not become a part of a script"
        names = {
            key: re.fullmatch(r"\${{ inputs\.(\w+) }}", it)[1] for key, it in step["env"].items()
        }
        run = shell(runner, step["run"], context | {key: inputs[it] for key, it in names.items()})
        if run.status:
            break
    return run, (runner / "output").read_text(), (runner / "summary").read_text()


VERDICTS = [
    ("job.sh=same.sh", 0, "identical|same-output"),
    ("job.sh=other one.sh", 1, "different-output"),
    ("unused.sh=same.sh", 125, "inconclusive"),
]


@pytest.mark.parametrize(("swap", "status", "verdict"), VERDICTS)
def test_action_passes_only_the_same_outputs(runner, swap, status, verdict):
    run, output, summary = github(runner, swap=swap)
    assert run.status == status, run
    assert re.fullmatch(f"verdict=({verdict})\n", output)
    assert re.match(f"### overdub: ({verdict})\n", summary) and "`my take`" in summary
    guarded = re.match(r"::stop-commands::(\S+)\n(.*)\n::\1::\n", run.stdout, re.DOTALL)
    assert ("::error::two" in guarded[2]) == (status == 1)
    assert not (runner / "as-root").exists(), "a self-hosted runner keeps its settings"


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"recordings": " \n"}, "no recordings"),
        ({"recordings": "my take\n*.pack"}, "no recording matches *.pack"),
        ({"swap": ""}, "no swap"),
        ({"options": "--help"}, "a report is missing"),
        ({"options": "--ignore 'a"}, "no closing quotation"),
        ({"summary": "no"}, "true or false"),
    ],
)
def test_action_fails_on_bad_input_despite_an_earlier_pass(runner, inputs, words):
    (runner / "overdub-reports").mkdir()
    for kind in ("json", "xml", "md"):
        runner.write(f"overdub-reports/overdub.{kind}", "### overdub: same-output\n")
    run, output, summary = github(runner, **inputs)
    assert (run.status, output, summary) == (2, "", "") and words in run.stdout + run.stderr


def test_action_allows_namespaces_on_a_hosted_runner(runner):
    run, output, summary = github(runner, "github-hosted", summary="false")
    assert run.status == 0 and output and not summary
    lifted = "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0\n"
    assert (runner / "as-root").read_text() == lifted


@pytest.mark.parametrize(("swap", "status"), [case[:2] for case in VERDICTS])
def test_gitlab_job_passes_only_the_same_outputs(runner, swap, status):
    (runner / "builds").mkdir()
    given = {"OVERDUB_RECORDINGS": "my take", "OVERDUB_SWAP": swap, "OVERDUB_WHEEL": "a.whl"}
    variables = JOB["variables"] | given | {"CI_BUILDS_DIR": runner / "builds"}
    run = shell(runner, "\n".join(JOB["script"]), variables)
    assert run.status == status, run
    report = JOB["artifacts"]["reports"]["junit"]
    assert shell(runner, f"grep -q '<testcase' {report}", variables).status == 0
    assert not list((runner / "builds").iterdir())
