"""The release, as ordered passes. Nothing is written until all of them have passed."""

import contextlib
import itertools
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from nbgrader.converters import GenerateFeedback

from vqalab.engine.facade import (
    Course,
    Judge,
    Result,
    assemble,
    load_course,
    own_checks,
    public_suite,
    undeclared_files,
)
from vqalab.errors import UsageError
from vqalab.files import write_atomically
from vqalab.kit.stamp import LESSON_FOLDERS, STAMP_FILE, Stamp
from vqalab_staff.archives import (
    Files,
    read_folder,
    root_for,
    write_folder,
    zipped,
)
from vqalab_staff.hidden import hidden_suite
from vqalab_staff.hidden.recordings import recording
from vqalab_staff.hidden.seed import seed_file, seed_for_a_release
from vqalab_staff.lessons.stubs import lesson_file, lesson_files, stub_files
from vqalab_staff.nbgrader.config import confine_autograde, convert, load_config
from vqalab_staff.nbgrader.filing import file_hand_in, open_gradebook
from vqalab_staff.release import audit
from vqalab_staff.release.bundles import gradescope_archive, student_kit, templates
from vqalab_staff.release.cut import KIT_FILE, KIT_FOLDER, cut_of
from vqalab_staff.release.history import Releases, read_history, write_history
from vqalab_staff.release.notebooks import generate
from vqalab_staff.release.projects import project_spreads
from vqalab_staff.release.shortcuts import refuse_shortcuts
from vqalab_staff.release.soundness import gate_spreads, refuse_unsound
from vqalab_staff.words import some


def build(
    course: Course, out: Path, selection: str, say: Callable[[str], None], through: str = ""
) -> None:
    """Assignments past the cut are neither checked nor released, so may be unfinished."""
    out /= course.output_name
    whole, history = course, read_history(course, out)
    cut = cut_of(whole, history, out, through)
    course = cut.course
    say(cut.told(history))
    course.select(selection)  # an unknown name is refused before the slow passes
    root = root_for(course, out)
    seed = seed_for_a_release(course, out)
    audit.refuse_marked_files(course)
    stubs = stub_files(course)
    secrets = _secrets(course, whole, seed)
    audit.refuse_leaks(audit.outside_markers(course), secrets)
    if own_checks(course):
        code = recording(course, with_cases=False)  # a leak there is told before the slow passes
        audit.refuse_leaks({f"vqalab/{name}": text for name, text in code.items()}, secrets)
        say("Drawing, proving and recording your checks. That takes seconds for each exercise.")
    refuse_unsound(course, seed)
    tries = refuse_shortcuts(course)
    say(f"In {tries:,} tries, none of the kit's code earns more than a loop, called or pasted.")
    for spread in itertools.chain(gate_spreads(course), project_spreads(course)):
        say(spread)

    with tempfile.TemporaryDirectory() as scratch:
        trial = Path(scratch)
        generated = stubs | generate(course, f"sqlite:///{trial / 'gradebook.db'}")
        kit = student_kit(course, generated, history.kits)
        gradescope = gradescope_archive(course, seed, selection)
        audit.refuse_leaks(kit, secrets)
        audit.refuse_leaks(gradescope, [secret for secret in secrets if secret.is_answer])
        say(f"The markers are well formed, and the kit's {len(kit)} files hold no secret.")
        if len(str(seed)) < audit.SHORTEST_SEED:
            say("The seed is short enough to guess, and too short to search for. Use a longer one.")

        handed_out = {name: kit[name] for name in kit if name.startswith(LESSON_FOLDERS)}
        untouched = verify(course, seed, handed_out)
        if own_checks(course):  # also by the recording, which is all that Gradescope has
            write_folder(trial / "gradescope", gradescope)
            _verify_recording(course, load_course(trial / "gradescope"), seed)
        say(f"The solutions earn all {sum(course.points.values()):g} points; the stubs earn none.")

        write_folder(trial, generated)
        file_hand_in(course, trial, untouched, handed_out, None)
        convert(GenerateFeedback, load_config(trial), trial)
        audit.refuse_leaks(read_folder(trial, "feedback"), secrets)
        say("nbgrader's feedback pages hold no secret.")

    if course.folder.name == "solutions" and (left_out := undeclared_files(course.folder)):
        say(
            f"Students do not get {some(left_out)}. "
            f'To ship a file, list it at the top of course.toml: files = ["{left_out[0]}"].'
        )
    root.mkdir(parents=True, exist_ok=True)
    register(course, root)
    stamp = Stamp.from_bytes(kit[STAMP_FILE], "The kit")
    write_history(course, out, Releases(stamp.history, cut.through, cut.released))
    cut.write(root, generated)
    _keep_secrets_from_git(course, say)
    write_atomically(out / KIT_FILE, zipped(kit, KIT_FOLDER))
    write_atomically(out / "vqalab-gradescope.zip", zipped(gradescope))
    say(f"For students:   {out / KIT_FILE} ({stamp.label})")
    say(f"For Gradescope: {out / 'vqalab-gradescope.zip'} (holds the hidden suite and its seed)")


def _keep_secrets_from_git(course: Course, say: Callable[[str], None]) -> None:
    """A course that `init` did not make may have no .gitignore."""
    folder = seed_file(course).parent
    files = [each / ".gitignore" for each in (folder, *folder.parents)]
    if any(file.is_file() and b".seed" in file.read_bytes() for file in files):
        return
    file = (folder.parent if folder.name == "solutions" else folder) / ".gitignore"
    if file.exists():
        say(f"Add .seed, dist/ and gradebook.db to {file}: they hold the seed or students' marks.")
    else:
        write_atomically(file, templates("course")[".gitignore"])
        say(f"Wrote {file}, which keeps the seed and students' work out of git.")


def _secrets(course: Course, whole: Course, seed: int) -> list[audit.Secret]:
    """Also those of the later weeks, as far as their lessons can be read."""
    secrets = audit.find_secrets(course, seed)
    for later in whole.assignments[len(course.assignments) :]:
        with contextlib.suppress(UsageError):
            secrets += audit.find_secrets(replace(whole, assignments=(later,)), seed)
    return list(dict.fromkeys(secrets))  # each search finds the seed and the checks again


def verify(course: Course, seed: int, handed_out: Files) -> Result:
    """The stubs' result. Refuses unless the solutions pass both suites, and no stub is started."""
    code = {name: file for name, file in handed_out.items() if name.endswith((".py", ".ipynb"))}
    stubs = assemble(code, course)
    for kind, suite in (("public", public_suite()), ("hidden", hidden_suite(seed))):
        with Judge(course, suite) as judge:
            untouched = judge.grade(stubs, "trial")
            for verdict in untouched.verdicts:
                if verdict.name in course.homes and verdict.status != "not_started":
                    raise UsageError(
                        f"{lesson_file(course, course.homes[verdict.name])}: the stub of "
                        f"{verdict.name} counts as '{verdict.status}' instead of 'not started'. "
                        "Put all of its answer between ### BEGIN SOLUTION and ### END SOLUTION."
                    )
            _require_solved(course, judge, kind)
    return untouched


def _verify_recording(course: Course, recorded: Course, seed: int) -> None:
    for suite in (public_suite(), hidden_suite(seed)):
        with Judge(recorded, suite) as judge:
            _require_solved(course, judge, "recorded")


def _require_solved(course: Course, judge: Judge, kind: str) -> None:
    """What trains is not tried on the secret seed, whose luck must not decide a release."""
    solutions = assemble(lesson_files(course), judge.course)
    for name in course.exercises if judge.suite.is_secret else course.points:
        verdict = judge.verdict(solutions, name)
        if verdict.status != "passed":
            raise UsageError(
                f"{verdict.where or course.folder.name}: the solution fails the {kind} "
                f"checks of {name}, so nothing was released.\n{verdict.message}"
            )


def register(course: Course, root: Path) -> None:
    """Give `root` nbgrader's settings, and its gradebook the cells and due dates."""
    if not (root / "nbgrader_config.py").exists():
        write_atomically(root / "nbgrader_config.py", templates("course")["nbgrader_config.py"])
    confine_autograde(root)
    with open_gradebook(root) as gradebook:
        generate(course, gradebook.engine.url.render_as_string(hide_password=False))
        for assignment in course.assignments:
            if assignment.due:
                gradebook.update_or_create_assignment(assignment.name, duedate=assignment.due)
