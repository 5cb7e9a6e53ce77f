"""The code that a student wrote for an exercise: to show in their report, and to compare."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from vqalab.engine.facade import Assignment, SourceFile, Statement, Submission
from vqalab_staff.intake.versions import Work

MAX_SHOWN = 40_000  # characters of code for one exercise


@dataclass(frozen=True)
class Excerpt:
    """One statement of a student's code, numbered as their editor numbers it."""

    file: str
    cell: int | None
    line: int
    text: str
    is_import: bool = False


def statements_of(submission: Submission, name: str) -> Iterator[tuple[SourceFile, Statement]]:
    """Each version of the answer, and what it needs by name."""
    for program in submission.versions.get(name, []):
        files = {file.path: file for file in program.files}
        named = program.named or [(program.path, statement) for statement in program.statements]
        yield from ((files[path], statement) for path, statement in named)


def as_written(file: SourceFile, statement: Statement) -> str:
    """With the comment that ends its last line, which is no part of the statement."""
    end = statement.line + statement.text.count("\n")
    last_line = "".join(file.text.split("\n", end)[end - 1 : end])
    rest = last_line.removeprefix(statement.text.rpartition("\n")[2])
    return statement.text + rest if rest.lstrip().startswith("#") else statement.text


def excerpts(submission: Submission, name: str) -> list[Excerpt]:
    """The definition comes first, so that it is shown if not all can be."""
    shown, room = [], MAX_SHOWN
    statements = sorted(statements_of(submission, name), key=lambda s: name not in s[1].binds)
    for file, statement in statements:
        if room > 0:
            cell, line = file.locate(statement.line)
            text, is_import = as_written(file, statement)[:room], bool(statement.imports)
            shown.append(Excerpt(file.path, cell, line, text, is_import))
        room -= len(statement.text)
    return list(dict.fromkeys(shown))


def files_of(work: Work, assignment: Assignment) -> set[str]:
    """Those that hold an assignment's answers, in code or in prose."""
    versions = work.submission.versions
    names = [*assignment.exercises, *assignment.gates]  # a project has versions too
    programs = [program for name in names for program in versions.get(name, [])]
    named = {path for path in work.files if PurePosixPath(path).stem == assignment.name}
    return named | {file.path for program in programs for file in program.files}
