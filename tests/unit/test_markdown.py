"""`validate --markdown`, as a Markdown parser reads it."""

import pytest
from markdown_it import MarkdownIt

from overdub.explorer.model.report import EventCounts, Exit, Report, Verdict
from overdub.explorer.model.validation_report import Outcome, Result, Validation
from overdub.tools.render.markdown import summary

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
HOSTILE = [
    "<img src=x> **b** @all :x: c",
    "[a](http://a.test) ![b](c)",
    "a | b \\| c \\",
    "`a`` ``` b`",
    "````",
    " a ",
]


def result(recording="monday", candidate="new", reason=None):
    verdict = Verdict.INCONCLUSIVE if reason else Verdict.SAME_OUTPUT
    outcome = Outcome.UNDECIDED if reason else Outcome.SAME
    report = Report(verdict, EventCounts(), Exit(0, 0), reason=reason)
    return Result(recording, candidate, outcome, report)


def tokens(*results):
    blocks = PARSER.parse(summary(Validation(results)))
    return [token for block in blocks for token in block.children or [block]]


@pytest.mark.parametrize("text", HOSTILE)
def test_recorded_text_stays_text(text):
    found = tokens(result(text, text, f"{text}\n{text}"))
    harmless = tokens(result("a", "a", "a\na"))
    assert [token.type for token in found] == [token.type for token in harmless]
    assert [token.content for token in found if token.type == "code_inline"] == [text] * 3
    assert found[-1].type == "fence" and found[-1].content.count(text) == 4


def test_name_cannot_start_a_line():
    assert "\n# b" not in summary(Validation((result("a\n# b", "a\n# b", "why"),)))


def test_inconclusive_reads_as_a_failure():
    text = summary(Validation((result(), result(reason="it hangs"))))
    assert text.startswith("### overdub: inconclusive\n\n**Failed")
    assert "**Passed" in summary(Validation((result(),)))


def test_long_summary_fits_a_comment_and_keeps_the_failures():
    passes = [result(f"take-{number}") for number in range(2000)]
    failures = [result(f"bad-{number}", reason=f"{'x' * 999}\n" * 50) for number in range(10)]
    text = summary(Validation((*passes, *failures)))
    assert len(text) < 65536 and text.endswith("\n```")
    assert "| `bad-9` |" in text and "more results" in text and "more lines" in text
