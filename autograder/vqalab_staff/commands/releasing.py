"""`vqalab-staff release` and `vqalab-staff init`."""

from pathlib import Path
from typing import Annotated

import typer

from vqalab.engine.facade import Course, declared_files, load_course, read_checks
from vqalab.errors import UsageError
from vqalab_staff.commands import CourseOption


def release(
    out: Annotated[Path, typer.Option(help="The folder for the two archives.")] = Path("dist"),
    only: Annotated[
        str, typer.Option("-k", help="Limit the Gradescope archive to these assignments: a1,a2.")
    ] = "",
    course: CourseOption = None,
    through: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="Release up to this assignment, a2, or all. The default is the last release's.",
        ),
    ] = "",
) -> None:
    """Check the course, then write the stubs, notebooks, student kit and Gradescope archive.

    The solutions must earn full marks, the stubs none, and no secret may be in the kit.

    Example: vqalab-staff release --out dist --through a2 -k a2
    """
    if out.exists() and not out.is_dir():
        raise UsageError(f"--out needs a folder, and {out} is a file.")
    chosen = load_course(course)
    try:
        from vqalab_staff.release.build import build
    except ModuleNotFoundError as error:
        raise UsageError(
            f"Releasing needs {error.name}: install vqalab again with its extra 'staff'."
        ) from error
    build(chosen, out, only, typer.echo, through)


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    course: CourseOption = None,
    blank: Annotated[
        bool, typer.Option("--blank", help="Start a small course, to fill with your own exercises.")
    ] = False,
) -> None:
    """Give a course its own copy of the lessons and settings, to edit, release and grade with.

    The copy holds the answers. It gets a secret seed of its own on first use.

    Example: vqalab-staff init vlm-spring --course transformers
    """
    from vqalab_staff.archives import write_folder
    from vqalab_staff.release.bundles import templates

    if blank and course:
        raise UsageError("--blank copies no course, so leave out --course.")
    files = templates("course") | (templates("blank") if blank else _copy_of(load_course(course)))
    if taken := sorted(name for name in files if (folder / name).exists()):
        raise UsageError(f"{folder / taken[0]} exists already, so nothing was written.")
    write_folder(folder, files)
    typer.echo(
        f"The course is in {folder}. Set points and due dates in solutions/course.toml, "
        "then run `vqalab-staff release` there."
    )


def _copy_of(source: Course) -> dict[str, bytes]:
    from vqalab_staff.lessons.stubs import lesson_file, read_lesson, read_markers

    files = declared_files(source.folder)
    files["course.toml"] = (source.folder / "course.toml").read_bytes()
    for assignment in source.assignments:
        lesson = read_lesson(source, assignment.name)
        regions = read_markers(lesson, lesson_file(source, assignment.name)).regions
        if not regions and (source.written_in(assignment) or assignment.open_problems):
            raise UsageError(f"{source.folder} holds stubs. Name the solutions with --course.")
        files[f"{assignment.name}.py"] = lesson.encode()
    copy = {f"solutions/{name}": content for name, content in files.items()}
    if checks := read_checks(source.folder):
        copy["checks.py"] = checks.encode()
    return copy
