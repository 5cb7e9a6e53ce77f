"""Who is in the class, which hand-in is theirs, and when it came. It reads no file."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone

from vqalab.engine.facade import Course
from vqalab.errors import UsageError
from vqalab_staff.batch.groups import share
from vqalab_staff.batch.holdings import Holdings
from vqalab_staff.grades.records import Decision, Doubt, members_of
from vqalab_staff.grades.waits import Cause
from vqalab_staff.intake.copies import Copy
from vqalab_staff.people.roster import Enrolled, are_two_people
from vqalab_staff.people.times import read_time, zone_of


@dataclass(frozen=True)
class Times:
    """In ISO form, as a record holds them."""

    submitted: dict[str, str] = field(default_factory=dict)  # by assignment; "" stands for all
    due: str = ""
    extended: str = ""


class Roll:
    def __init__(self, holdings: Holdings, course: Course, decisions: list[Decision]) -> None:
        self.course, self.roster = course, holdings.roster
        self.shared = share(holdings, course, decisions)
        self.hand_ins = self.shared.hand_ins  # by student
        self.names = {student: copy.name for student, copy in self.hand_ins.items()}
        for student, row in self.roster.items():
            self.names[student] = row.name or self.names.get(student, "")
        self._members = members_of(self.shared.teams)
        self._dated = [assignment for assignment in course.assignments if assignment.due]

    def is_in_a_group(self, student: str) -> bool:
        return student in self.shared.teams or student in self.shared.rivals

    def holders_for(self, student: str) -> list[str]:
        """Under which ids or names the student, or their group, has handed in."""
        own = [self.hand_ins[student].holder] if student in self.hand_ins else []
        return self.shared.rivals.get(student, own)

    def doubts(self, student: str) -> Iterator[Doubt]:
        if student in self.shared.doubts:
            yield Doubt(Cause.GROUP, self.shared.doubts[student], self.shared.rivals[student])
        row, copy = self.roster.get(student), self.hand_ins.get(student)
        if self.roster and not row:
            yield Doubt(Cause.ROSTER, "Handed in, but is not on the roster.")
        if row and (row.due or row.extended) and len(self._dated) > 1:
            text = "The roster's own deadline is not applied, as several assignments are graded."
            yield Doubt(Cause.TIME, f"{text} `extend` gives one.")
        if not copy:
            return
        yield from (Doubt(Cause.REPOSITORY, text) for text in copy.doubts)
        if row and copy.origin == "moodle" and are_two_people(copy.name, row.name):
            text = f"This number's hand-in is from {copy.name}: is it this assignment's worksheet?"
            yield Doubt(Cause.ROSTER, text)
        if copy.rival:
            text = f"The hand-in in {copy.source} counts, but {copy.rival} has a new one."
            yield Doubt(Cause.VERSIONS, text, source=copy.rival)
        for problem in _timestamps(copy)[1]:
            yield Doubt(Cause.TIME, f"In timestamp.txt, {problem}")

    def times(self, student: str) -> Times:
        row = self.roster.get(student)
        submitted = self._submitted(student) if student in self.hand_ins else {}
        if not row or len(self._dated) > 1:
            return Times(submitted)
        due, extended = (self._read(row, text, date_alone=True) for text in (row.due, row.extended))
        return Times(submitted, due, extended)

    def _submitted(self, student: str) -> dict[str, str]:
        """A group's hand-in came when its sender handed it in; failing that, any member."""
        if team := self.shared.teams.get(student):
            listed = self._first(self.shared.holders[student]) or self._first(self._members[team])
        else:
            listed = self._first([student])
        return {"": listed} if listed else _timestamps(self.hand_ins[student])[0]

    def _first(self, students: list[str]) -> str:
        rows = [self.roster[student] for student in students if student in self.roster]
        times = filter(None, (self._read(row, row.submitted) for row in rows))
        return min(times, key=datetime.fromisoformat, default="")

    def _read(self, row: Enrolled, text: str, date_alone: bool = False) -> str:
        """A time in the roster. Without a due date nothing depends on it, and it is not read."""
        if not (text and self._dated):
            return ""
        try:
            return read_time(text, zone_of(self.course), date_alone).isoformat()
        except UsageError as error:
            raise UsageError(f"In the roster, row {row.row}: {error}") from error


def _timestamps(copy: Copy) -> tuple[dict[str, str], list[str]]:
    """nbgrader's times by assignment, and what is wrong with those that cannot be read."""
    times, problems = {}, []
    for assignment, text in copy.timestamps.items():
        try:
            times[assignment] = read_time(text, timezone.utc).isoformat()
        except UsageError as error:
            problems.append(str(error))
    return times, problems
