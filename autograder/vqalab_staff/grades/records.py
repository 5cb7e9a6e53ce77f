"""What a grades folder stores. A new field needs a default, so that older folders still open."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from vqalab.engine.facade import Course, Result, Verdict, notes_on
from vqalab_staff.grades.waits import Cause
from vqalab_staff.intake.copies import Copy
from vqalab_staff.intake.excerpts import Excerpt
from vqalab_staff.lessons.rubrics import Criterion
from vqalab_staff.people.roster import Enrolled

FORMGRADER = "formgrader"  # stands for whoever changed nbgrader's gradebook, which names nobody

ALL = "all"  # for -k, the whole course; for a mark, the whole hand-in

Kind = Literal[
    "extend",
    "handed-in",
    "adjust",
    "mark",
    "comment",
    "accept",
    "excuse",
    "choose",
    "hand-in",
    "extra",
    "penalty",
]
CHOICES = ("choose", "hand-in")  # the kinds that say which files are graded
_PERSONAL = ("adjust", "excuse", "extra", "penalty")  # the other kinds are about the hand-in


@dataclass(frozen=True)
class Request:
    """What `grade` was asked to do: enough to do it again."""

    sources: list[str]
    course: str
    seed: int
    pattern: str | None = None  # None if neither -k nor the hand-ins named an assignment
    training: bool = True
    roster: str | None = None
    require_sandbox: bool = False
    nbgrader: str | None = None
    # By student: a source that came with --student. It counts for them alone, and before others.
    own_sources: dict[str, str] = field(default_factory=dict)
    from_repositories: bool = False  # whether the roster's repositories are a source
    as_of: str | None = None  # repositories are read as they stood then
    own_as_of: dict[str, str] = field(default_factory=dict)  # by hand-in, as `own_sources`

    def select(self, whole: Course) -> Course:
        return whole.select(None if self.pattern == ALL else self.pattern, self.training)


@dataclass(frozen=True)
class Doubt:
    """Why a person should look at how a student's hand-in came. The student does not see it."""

    cause: Cause
    text: str
    holders: list[str] = field(default_factory=list)  # of a group's different hand-ins
    source: str = ""  # that holds another hand-in of the student's


def members_of(teams: dict[str, str]) -> dict[str, list[str]]:
    """From each student's group to each group's students."""
    members: dict[str, list[str]] = {}
    for student, group in sorted(teams.items()):
        members.setdefault(group, []).append(student)
    return members


@dataclass
class Run:
    """`run.json`. With its copy of the course, the folder can be read on any machine."""

    request: Request
    course: Course
    settings: str  # a hash of the checks, points and limits
    students: dict[str, str]  # id -> name
    finished: bool = False
    confinement: list[str] = field(default_factory=list)  # what held for every verdict
    sandboxed: bool = True
    left_out: list[str] = field(default_factory=list)  # parts of these assignments, not graded
    left_out_points: float = 0
    roster: list[Enrolled] = field(default_factory=list)
    hand_ins: dict[str, Copy] | None = None  # by holder; None where format 1 kept no copies
    # How many decisions were made and undone. Fewer in decisions.json means that some are lost.
    decided: int | None = None
    awaited: list[str] = field(default_factory=list)  # students whose run has not ended
    teams: dict[str, str] = field(default_factory=dict)  # student -> group whose hand-in they share
    rubrics: dict[str, list[Criterion]] = field(default_factory=dict)  # by open problem
    # By assignment: those that were due before it, and that other folders hold.
    earlier: dict[str, list[str]] = field(default_factory=dict)
    # `term` writes these three: the other folders, as seen from this one; by assignment and student
    # the slip days that were spent there before it; and for whom that may still change.
    term: list[str] | None = None
    slipped: dict[str, dict[str, int]] = field(default_factory=dict)
    may_slip: list[str] = field(default_factory=list)

    @property
    def awaits_term(self) -> bool:
        return bool(self.earlier) and self.term is None

    def team_of(self, student: str) -> list[str]:
        """Everyone who has this student's hand-in, the student too."""
        return self._members[self.teams[student]] if student in self.teams else [student]

    def leader_of(self, student: str) -> str:
        """The member who stands for the group, where a hand-in is to be dealt with once."""
        return self.team_of(student)[0]

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        return members_of(self.teams)

    @property
    def heading(self) -> str:
        """Of the folder's column in a table."""
        return " + ".join(assignment.name for assignment in self.course.assignments)

    @property
    def worth(self) -> dict[str, float]:
        """The points of each exercise, gate and open problem."""
        return self.course.points | self.course.open_problems

    @property
    def omitted(self) -> list[str]:
        """`left_out`, and in a folder that predates it, the exercises that the course shows."""
        names = {assignment.name for assignment in self.course.assignments}
        exercises = [name for name, home in self.course.homes.items() if home in names]
        return self.left_out or [name for name in exercises if name not in self.course.points]


@dataclass(frozen=True)
class Kept:
    """A verdict, which stands for as long as its key does."""

    key: str
    verdict: Verdict
    confinement: list[str]
    sandboxed: bool


@dataclass
class Record:
    """What grading found for one student, before any decision of the staff."""

    student: str
    name: str = ""
    origin: str = "folder"
    name_in_download: str = ""
    settings: str = ""  # empty if the student was never graded, or the record is lost
    status: Literal["graded", "unreadable", "missing", "ungraded"] = "ungraded"
    files: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # about the files; the student sees these
    doubts: list[Doubt] = field(default_factory=list)
    late: bool = False
    submitted: dict[str, str] = field(default_factory=dict)  # by assignment; "" stands for all
    kept: dict[str, Kept] = field(default_factory=dict)  # also those that -k now leaves out
    # Formgrader's marks in an older folder. They count until the gradebook is read again.
    open_problems: dict[str, float] = field(default_factory=dict)
    advice: list[str] = field(default_factory=list)  # for the student alone: it lists nobody
    due: str = ""  # the student's own due date, from the roster
    extended: str = ""  # the end of an extension, from the roster
    content: str = ""  # a digest of the hand-in
    answers: dict[str, str] = field(default_factory=dict)  # a digest for each thing with points
    first_answers: dict[str, str] = field(default_factory=dict)  # for marks that name no answer
    blank: list[str] = field(default_factory=list)  # open problems whose stub is untouched
    prose_key: str = ""  # what the open problems' digests and `blank` were made from
    code: dict[str, list[Excerpt]] = field(default_factory=dict)  # by exercise, for the report
    commit: str = ""  # of a repository
    until: str = ""  # no later commit was seen
    is_superseded: bool = False  # whether a commit after that changes a graded file
    group: str = ""  # as the roster has it
    holder: str = ""  # the id or name under which the hand-in came
    uploads: dict[str, int] = field(default_factory=dict)  # Canvas's number for each file
    copy: str = ""  # as `Copy.digest`
    versions: dict[str, list[str]] = field(default_factory=dict)  # by exercise: its rival files
    choices: list[int] | None = None  # the decisions that said which files were graded

    def answer_to(self, name: str) -> str | None:
        """A digest of what a mark by hand is given for."""
        return self.answers.get(name) if self.status == "graded" else f"{self.status} {self.copy}"

    def fits(self, course: Course) -> bool:
        """Whether there is a verdict for all that the course gives points for, out of those."""
        worth = {name: kept.verdict.max_score for name, kept in self.kept.items()}
        return self.status != "graded" or course.points.items() <= worth.items()

    def result(self, course: Course, by_hand: Collection[str] = ()) -> Result | None:
        """A person has looked at what is marked `by_hand`, so no doubt about that is noted."""
        if self.status == "ungraded" or not self.fits(course):
            return None
        names = course.points if self.status == "graded" else ()
        verdicts = {name: self.kept[name].verdict for name in names}
        notes = self.notes + notes_on(v for v in verdicts.values() if v.name not in by_hand)
        result = Result.of(self.student, course, verdicts, self.files, notes)
        return replace(result, status=self.status)


@dataclass(frozen=True)
class Decision:
    """Something that a person decided. No regrade changes it.

    `hand-in` says which of a group's hand-ins counts. `accept` has a cause of waiting as its
    subject, and as its value a digest of each thing that was accepted. Two kinds come from
    nbgrader: `extra` credit, and in format 1 a `penalty`, as a share of an assignment's marks.
    """

    number: int
    made: str
    kind: Kind
    student: str
    subject: str  # an assignment ("" for all), a thing with points, a file or a cause
    value: Any  # for a mark, None takes back the mark by hand
    reason: str
    automatic: float | None = None  # what an exercise had earned when it was marked by hand
    undone: bool = False
    by: str = ""
    undone_by: str = ""
    out_of: float | None = None  # the points at the time of a mark
    answer: str | None = None  # a digest of the answer, or hand-in, that it was made for
    sheet: int | None = None  # of a mark from a sheet or formgrader: the last decision shown there
    is_local: bool | None = None  # whether a time was typed without a zone
    shared: bool | None = None  # whether it is for the student's group, if the TA said so
    # Of a mark by rubric: [text, mark, out of] for each. None leaves those of the mark before.
    criteria: list[list[Any]] | None = None

    @property
    def remark(self) -> str:
        return self.value if self.kind == "comment" else self.reason

    @property
    def is_shared(self) -> bool:
        return self.kind not in _PERSONAL if self.shared is None else self.shared
