"""What a student answered, as digests: a mark by hand waits when its answer changes."""

from functools import cached_property

from vqalab.engine.facade import Course
from vqalab_staff.archives import content_of, digest
from vqalab_staff.grades.records import Record
from vqalab_staff.intake.answers import Prose
from vqalab_staff.intake.versions import Work


class Digests:
    def __init__(self, course: Course) -> None:
        self.course = course

    @cached_property
    def _prose(self) -> Prose:
        return Prose(self.course)

    def note(self, record: Record, work: Work, earlier: Record) -> None:
        """Fill in the record's `content`, `answers` and `blank`."""
        record.content = work.content
        versions = work.submission.versions
        record.answers = {
            name: _of([program.code for program in versions.get(name, [])])
            for name in self.course.written
        }
        for assignment in self.course.assignments:
            code = [record.answers[name] for name in assignment.exercises]
            gates = [name for name in assignment.gates if name not in self.course.projects]
            record.answers |= dict.fromkeys(gates, _of(code))

        problems = list(self.course.open_problems)
        documents = [(file.path, file.size) for file in work.documents]
        record.prose_key = _of([content_of(work.files), documents, problems, work.notes])
        if record.prose_key == earlier.prose_key:
            record.answers |= {name: earlier.answers[name] for name in problems}
            record.blank = earlier.blank
        elif problems:
            texts = self._prose.answers(work.files)
            for name in problems:
                # Where the cell is empty or gone, the answer may be in a document.
                record.answers[name] = _of(texts.get(name, "").split() or documents)
            record.blank = [name for name in problems if work.is_unanswered(texts.get(name))]
        record.first_answers = record.answers | earlier.first_answers


def _of(thing: object) -> str:
    return digest(ascii(thing).encode())
