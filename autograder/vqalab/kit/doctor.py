"""`vqalab doctor`. Whatever could crash is tried in a process of its own."""

import platform
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from vqalab.errors import UsageError
from vqalab.kit.stamp import altered_files, is_the_courses, stamp_in

_PACKAGE = Path(__file__).resolve().parents[1]
_PATIENCE_SECONDS = 300
_MOST_NAMED = 3
_INSTALL = "Run `python kit.py setup` in your kit. If that does not help, delete .venv first."
_FOR_NOTEBOOKS = ("jupyterlab", "ipykernel", "ipywidgets")
# Each needs those before it: a name, a program that prints what it found, and what to do.
_TRIALS = (
    (
        "torch",
        "import torch; torch.ones(2).numpy(); print(torch.__version__, 'computes')",
        f"{_INSTALL} If torch cannot run on this machine, use Colab: see README.md.",
    ),
    ("commands", "import vqalab.cli; print('load')", _INSTALL),
    (
        "course",
        "from vqalab.engine.facade import load_course; print(load_course().folder / 'course.toml')",
        "Run `vqalab update` with the latest kit, which puts course.toml back.",
    ),
    (
        "cache",
        "from vqalab.files import cache_folder, write_atomically\n"
        "write_atomically(file := cache_folder() / 'doctor', '')\n"
        "file.unlink(); print(file.parent)",
        "Set VQALAB_CACHE to a folder that you may write to.",
    ),
    (
        "worker",
        "from vqalab.engine.facade import Judge, load_course, public_suite\n"
        "with Judge(load_course(), public_suite()) as judge:\n"
        "    print('starts; confined by', ', '.join(judge.confinement) or 'nothing')",
        "Send this report to a TA. Meanwhile use pytest or the notebooks, which need no worker.",
    ),
)


def examine() -> tuple[list[str], bool]:
    """The report, and whether all is well."""
    facts = {
        "system": f"{platform.platform()}, {platform.machine()}",
        "python": f"{platform.python_version()} at {sys.executable}",
        "folder": str(Path.cwd()),
        "vqalab": str(_PACKAGE),
    }
    problems = _examine_kit(facts) + _examine_libraries(facts)
    for name, program, remedy in _TRIALS:
        works, said = _try(program)
        facts[name] = said if works else "FAILS"
        if not works:
            problems.append(f"{name}: {said}\n  {remedy}")
            break
    lines = [f"{name:10} {fact}" for name, fact in facts.items()]
    lines += ["", *([f"Problem: {problem}" for problem in problems] or ["No problem found."])]
    home = re.escape(str(Path.home()))  # it holds the student's name, and this may go to a forum
    return [re.sub(rf"{home}(?![\w.-])", "~", line) for line in lines], not problems


def _examine_kit(facts: dict[str, str]) -> list[str]:
    problems, root, here = [], _PACKAGE.parent, Path.cwd().resolve()
    kits = [folder for folder in (here, *here.parents) if (folder / "vqalab/course.toml").is_file()]
    if kits and kits[0] != root:
        problems.append(
            f"you are in the kit {kits[0]}, but this Python uses the checks in {root}.\n"
            "  Use `python kit.py test`, or the programs in this kit's .venv."
        )
    again = "Run `vqalab update` with the latest kit, which puts the course's files back."
    try:
        stamp = stamp_in(root)
    except UsageError as error:
        return [*problems, f"{error}\n  Delete that file. {again}"]
    facts["kit"] = f"{stamp.title}: {stamp.label}" if stamp else "none, or one without a stamp"
    if stamp:
        is_whole_kit = (root / "pyproject.toml").is_file()  # pip installs only the package
        needed = {
            name: expected
            for name, expected in stamp.files.items()
            if is_the_courses(name)
            and "/originals/" not in name
            and (is_whole_kit or name.startswith("vqalab/"))
        }
        if altered := altered_files(root, needed):
            named, others = ", ".join(altered[:_MOST_NAMED]), altered[_MOST_NAMED:]
            more = f" and {len(others)} more" if others else ""
            problems.append(f"changed or missing: {named}{more}.\n  {again}")
    return problems


def _examine_libraries(facts: dict[str, str]) -> list[str]:
    try:
        required = metadata.requires("vqalab") or []
    except metadata.PackageNotFoundError:
        return [f"vqalab is not installed in this Python.\n  {_INSTALL}"]
    names = [re.split(r"[^\w.-]", line)[0] for line in required if ";" not in line]
    facts["libraries"] = ", ".join(f"{name} {_version(name)}" for name in names)
    facts["notebooks"] = ", ".join(f"{name} {_version(name)}" for name in _FOR_NOTEBOOKS)
    works, said = _try(f"from {__name__} import unmet; print(unmet())")
    wrong = said if works else ", ".join(name for name in names if _version(name) == "missing")
    return [f"the kit needs {wrong}.\n  {_INSTALL}"] if wrong else []


def unmet() -> str:
    """The requirements that are missing, or installed in a version outside their range."""
    from packaging.requirements import Requirement  # it comes with pytest

    wrong = []
    for need in map(Requirement, metadata.requires("vqalab") or []):
        if need.marker:  # an extra's, or another platform's
            continue
        found = _version(need.name)
        if found == "missing" or not need.specifier.contains(found, prereleases=True):
            wrong.append(f"{need.name}{need.specifier} (yours is {found})")
    return ", ".join(wrong)


def _version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "missing"


def _try(program: str) -> tuple[bool, str]:
    """Whether a program runs with this vqalab, and its last line."""
    start = f"import sys; sys.path[0] = {str(_PACKAGE.parent)!a}\n"
    command = [sys.executable, "-X", "utf8", "-c", start + program]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_PATIENCE_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return False, f"no answer in {_PATIENCE_SECONDS} seconds"
    said = (done.stderr if done.returncode else done.stdout).decode(errors="replace").strip()
    if done.returncode and not said:
        return False, f"Python ended with status {done.returncode}"
    return done.returncode == 0, said.rpartition("\n")[2]
