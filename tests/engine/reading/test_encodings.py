"""A script is read by its coding line, as Python reads it."""

import pytest

from staff_support import RIGHT
from vqalab.engine.facade import assemble

CODING = "# -*- coding: cp1252 -*-\n"
ACCENTED = 'def unité():\n    return len("é€")\n'
HALVED = f"""{RIGHT}
plain = gt_rank
def gt_rank(*a, **k):
    return plain(*a, **k) * unité() // 2
"""


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": (CODING + ACCENTED + HALVED).encode("cp1252")},
        {
            "a.py": f"from outils import unité\n{HALVED}".encode(),
            "outils.py": (CODING + ACCENTED).encode("cp1252"),
        },
        {"a.py": (ACCENTED + HALVED).encode("utf-8-sig")},
        {"a.py": f"# coding: unheard-of\n{ACCENTED}{HALVED}".encode()},
        {"a.py": f"# coding: ascii\n{ACCENTED}{HALVED}".encode()},
        {"a.py": f"# coding: punycode\n{RIGHT}".encode()},
        {"a.py": b"# caf\xe9\n" + (ACCENTED + HALVED).encode()},
    ],
    ids=["cp1252", "in a helper", "a BOM", "unknown", "untrue", "too slow", "a stray byte"],
)
def test_an_encoding_costs_no_mark(public_judge, files):
    verdict = public_judge.verdict(assemble(files, public_judge.course), "gt_rank")
    assert (verdict.status, verdict.doubts) == ("passed", []), verdict.message
