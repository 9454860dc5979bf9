"""A validation as JUnit XML: a suite for each recording, and a case for each candidate."""

from collections import Counter
from collections.abc import Iterable
from xml.etree import ElementTree

from overdub.explorer.model.report import Verdict
from overdub.explorer.model.text import printable
from overdub.explorer.model.validation_report import Outcome, Result, Validation
from overdub.tools.render import validation_view
from overdub.tools.render.terminal import plain


def document(validation: Validation) -> str:
    """All text goes through `printable`, since XML has no way to write most control characters."""
    root = ElementTree.Element("testsuites", _totals(validation), name="overdub validate")
    root.set("time", f"{validation.seconds:.3f}")
    names = validation_view.short_names([result.candidate for result in validation])
    for recording, results in validation.by_recording.items():
        suite = ElementTree.SubElement(root, "testsuite", _totals(results))
        suite.set("name", printable(recording))
        suite.extend([_case(result, names[result.candidate]) for result in results])
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, "unicode")


def _case(result: Result, name: str) -> ElementTree.Element:
    seconds = f"{result.report.seconds:.3f}"
    case = ElementTree.Element(
        "testcase", classname=printable(result.recording), name=name, time=seconds
    )
    if counts := _counts(result):
        properties = ElementTree.SubElement(case, "properties")
        for what, count in counts.items():
            ElementTree.SubElement(properties, "property", name=what, value=str(count))
    if tag := _tag(result):
        finding = ElementTree.SubElement(case, tag, message=validation_view.headline(result))
        if tag != "skipped":
            finding.set("type", result.outcome.value)
            finding.text = "\n".join(map(plain, validation_view.explanation(result)))
    if ignored := validation_view.ignored(result):
        ElementTree.SubElement(case, "system-out").text = ignored
    return case


def _counts(result: Result) -> dict[str, int]:
    counts = {"ignored": result.report.ignored} if result.report.ignored else {}
    if (exchanges := result.report.exchanges) and exchanges.total:
        counts["exchanges.same"] = exchanges.same
        counts["exchanges.different"] = exchanges.different
        counts["exchanges.undecided"] = exchanges.undecided
    return counts


def _tag(result: Result) -> str | None:
    if result.verdict is Verdict.DIFFERENT_OUTPUT:
        return "failure"
    if result.verdict is Verdict.INCONCLUSIVE:
        return "error"
    return "skipped" if result.outcome is Outcome.UNUSED else None


def _totals(results: Iterable[Result]) -> dict[str, str]:
    listed = list(results)
    tags = Counter(map(_tag, listed))
    return {
        "tests": str(len(listed)),
        "failures": str(tags["failure"]),
        "errors": str(tags["error"]),
        "skipped": str(tags["skipped"]),
        "time": f"{sum(result.report.seconds for result in listed):.3f}",
    }
