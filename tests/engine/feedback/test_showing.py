"""A verdict as a notebook and a terminal show it."""

import pytest
from rich.console import Console

from vqalab.engine.facade import Result, Verdict
from vqalab.engine.feedback import terminal
from vqalab.engine.feedback.html import verdict_html


def test_a_notebooks_verdict_keeps_text_as_text():
    page = verdict_html(Verdict("x", "failed", 0, 1, "<script>1</script>", snippet="a < b"))
    assert "<script>" not in page and "&lt;script&gt;" in page and "a &lt; b" in page


@pytest.mark.parametrize("status, is_offered", [("failed", True), ("timeout", False)])
def test_a_snippet_that_would_hang_is_not_offered(course, status, is_offered):
    verdict = Verdict("gt_rank", status, 0, 4, "It went wrong.", snippet="call_it()")
    console = Console(record=True)
    terminal.show(console, course, Result.of("", course, {"gt_rank": verdict}, [], []))
    assert ("call_it()" in console.export_text()) == is_offered
    assert ("call_it()" in verdict_html(verdict)) == is_offered
