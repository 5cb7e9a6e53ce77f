"""A term's grades folders: who is who across them, and the slip days that each student spent.

A folder stores what was spent before it, so its marks change only when `term` is run.
"""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from vqalab.errors import UsageError
from vqalab_staff.grades.book import Book
from vqalab_staff.grades.lateness import by_due_date
from vqalab_staff.grades.store import Store
from vqalab_staff.grades.waits import OF_UNKNOWN_LATENESS
from vqalab_staff.people.roster import are_two_people
from vqalab_staff.people.sheet import plain, same_id
from vqalab_staff.words import some

Key = tuple[str, str]  # a kind of id, and its value


@dataclass(eq=False)
class Person:
    name: str
    ids: dict[str, str] = field(default_factory=dict)  # by kind; "" is what the hand-ins bear
    students: dict[Book, str] = field(default_factory=dict)  # their id in each folder

    @property
    def id(self) -> str:
        lasting = (self.ids[kind] for kind in ("", *self.ids) if kind in self.ids)
        return next(lasting, None) or next(iter(self.students.values()))


def people_in(books: list[Book]) -> list[Person]:
    """Moodle numbers a student anew in each assignment, so the rosters' other ids count too."""
    people: list[Person] = []
    by_id: dict[Key, Person] = {}
    for book in books:
        earlier = _by_name(people)
        for student, ids in _ids_in(book).items():
            name = book.run.students[student]
            found = _matches(ids, by_id, earlier.get(_name_key(name), []))
            person = _the_one(found, book, student)
            if not person.students:
                people.append(person)
            person.students[book], person.name = student, person.name or name
            person.ids = ids | person.ids
            by_id |= {(kind, same_id(value)): person for kind, value in ids.items()}
    return people


def _by_name(people: list[Person]) -> dict[str, list[Person]]:
    by_name: dict[str, list[Person]] = defaultdict(list)
    for person in people:
        if key := _name_key(person.name):
            by_name[key].append(person)
    return by_name


def _matches(ids: dict[str, str], by_id: dict[Key, Person], named: list[Person]) -> list[Person]:
    """The surest sign decides. `named` are those of this name in the earlier folders."""
    keys = [(kind, same_id(value)) for kind, value in ids.items()]
    values = {value for _, value in keys}
    by_heading = [by_id[key] for key in keys if key in by_id and key[0]]
    by_hand_in = [by_id[key] for key in keys if key in by_id]
    under_another_heading = [p for p in named if values & set(map(same_id, p.ids.values()))]
    with_no_id_in_common = [p for p in named if not p.ids.keys() & ids.keys()]
    found = by_heading or by_hand_in or under_another_heading or with_no_id_in_common
    return list(dict.fromkeys(found))


def namesakes(people: list[Person]) -> Iterator[tuple[Person, Person]]:
    """Pairs of one name who share no assignment, and so may be one student under two ids."""
    for named in _by_name(people).values():
        for one, other in itertools.permutations(named, 2):
            if _assignments_of(one).isdisjoint(_assignments_of(other)):
                yield one, other


def _assignments_of(person: Person) -> set[str]:
    return {each.name for book in person.students for each in book.run.course.assignments}


def _ids_in(book: Book) -> dict[str, dict[str, str]]:
    """By student, the ids that nobody else in the folder has."""
    roster = {enrolled.student: enrolled for enrolled in book.run.roster}
    everyone = {}
    for student in book.run.students:
        enrolled = roster.get(student)
        is_participant = enrolled and enrolled.is_participant
        is_lasting = not is_participant and book.store.record(student).origin != "moodle"
        everyone[student] = dict(enrolled.ids if enrolled else {})
        if is_lasting:
            everyone[student][""] = student
    counts = Counter(key for ids in everyone.values() for key in ids.items())
    return {s: dict(k for k in ids.items() if counts[k] == 1) for s, ids in everyone.items()}


def _name_key(name: str) -> str:
    return " ".join(sorted(map(plain, name.split())))


def _the_one(found: list[Person], book: Book, student: str) -> Person:
    name = book.run.students[student]
    if not found:
        return Person(name)
    if len(found) > 1 or book in found[0].students or are_two_people(found[0].name, name):
        others = some([f"{person.name} ({person.id})" for person in found])
        raise UsageError(
            f"It is not clear whether {name} ({student}) in {book.store.folder} is {others}. "
            "Give every folder's roster a column 'Email', and `regrade` them."
        )
    person = found[0]
    here = {assignment.name for assignment in book.run.course.assignments}
    for other in person.students:
        if twice := here & {assignment.name for assignment in other.run.course.assignments}:
            raise UsageError(
                f"{other.store.folder} and {book.store.folder} both have marks of {student} for "
                f"{min(twice)}. Name only one of them."
            )
    return person


def spend_slip_days(books: list[Book], people: list[Person]) -> None:
    """Give each book, in memory, what its students spent in the others before it."""
    for book in books:
        others = [other.store.folder.resolve() for other in books if other is not book]
        term = sorted(
            Path(os.path.relpath(o, book.store.folder.resolve())).as_posix() for o in others
        )
        book.run = replace(book.run, term=term, slipped={}, may_slip=[])
        book.surroundings.slip_days = ""
    homes = {id(a): book for book in books for a in book.run.course.assignments}
    spent: dict[Person, Counter[Book]] = defaultdict(Counter)
    unsettled: dict[Person, set[Book]] = defaultdict(set)  # where they may yet spend more
    for assignment in by_due_date(a for book in books for a in book.run.course.assignments):
        book = homes[id(assignment)]
        own = {person: person.students[book] for person in people if book in person.students}
        elsewhere = {student: spent[p].total() - spent[p][book] for p, student in own.items()}
        if any(elsewhere.values()):
            book.run.slipped[assignment.name] = {s: n for s, n in sorted(elsewhere.items()) if n}
        if book.run.earlier:
            book.run.may_slip = sorted(s for p, s in own.items() if unsettled[p] - {book})
        for person, student in own.items():
            marks = book.marks(student)
            spent[person][book] += marks.timings[assignment.name].slipped
            if any(wait.cause in OF_UNKNOWN_LATENESS for wait in marks.waits):
                unsettled[person].add(book)


def why_slip_days_are_unknown(book: Book, open_other: Callable[[Store], Book]) -> str:
    """Empty if they are known. Without the other folders, they stand as `term` counted them."""
    run = book.run
    if run.awaits_term:
        earlier = sorted({name for names in run.earlier.values() for name in names})
        return f"Slip days that were spent on {some(earlier)} are not counted yet."
    stores = [Store(book.store.folder.resolve() / other) for other in run.term or ()]
    if not (run.earlier and stores and all(store.has_run() for store in stores)):
        return ""
    try:
        books = [book, *map(open_other, stores)]
        spend_slip_days(books, people_in(books))
        is_same = (book.run.slipped, book.run.may_slip) == (run.slipped, run.may_slip)
    except UsageError as error:
        return f"The slip days cannot be checked: {error}"
    finally:
        book.run = run
    return "" if is_same else "Slip days have changed in an earlier folder."
