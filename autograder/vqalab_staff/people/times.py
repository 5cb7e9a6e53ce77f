"""Dates and times, as people type them and as platforms write them."""

import re
import warnings
from datetime import datetime, time, timedelta, timezone, tzinfo

from dateutil import parser

from vqalab.engine.facade import Course
from vqalab.errors import UsageError

YEARS = range(2000, 2101)
# Read here, because dateutil takes UTC+1 for an hour behind UTC, and passes over "GMT +5:30".
_NAMED_OFFSET = re.compile(r"\(?(?:UTC|GMT)\s*([-+−–])\s*(\d{1,2}?)(?::?([0-5]\d))?\)?$", re.I)


def now() -> datetime:
    return datetime.now(timezone.utc)


def zone_of(course: Course) -> tzinfo | None:
    """The course's time zone; failing that, the first due date's offset."""
    return course.zone or next((a.due.tzinfo for a in course.assignments if a.due), None)


def read_time(text: str, zone: tzinfo | None, date_alone: bool = False) -> datetime:
    """Read a time, in `zone` unless it names its own. Where it could mean two, refuse.

    With `date_alone`, a date without a time means the end of that day.
    """
    try:
        first, second = _two_readings(text)
    except (ValueError, OverflowError, Warning):
        problem = "is not a time that can be read"
    else:
        if first.date() != second.date():
            problem = "could be two dates"
        elif first.hour != second.hour and not date_alone:
            problem = "lacks the time of day"
        elif first.year not in YEARS:
            problem = f"is not in the years {YEARS[0]} to {YEARS[-1]}"
        else:
            clock = first.time() if first.hour == second.hour else time(23, 59, 59)
            return datetime.combine(first.date(), clock, first.tzinfo or zone)
    raise UsageError(f"'{text}' {problem}: write it as 2027-02-01 23:59.")


def _two_readings(text: str) -> tuple[datetime, datetime]:
    """Whatever the text leaves out or leaves open differs between the two."""
    spelt, zone = " ".join(text.split()), None
    if offset := _NAMED_OFFSET.search(spelt):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        spelt, zone = spelt[: offset.start()], timezone(size if offset[1] == "+" else -size)
    if re.search(r"(UTC|GMT)\W*\d{1,2}\b|−", spelt, re.I):
        raise ValueError("an offset in another form")
    year_first = bool(re.match(r"\d{4}", spelt))
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # it only warns of a zone that it does not know
        first = parser.parse(spelt, default=datetime(2000, 1, 1))
        second = parser.parse(spelt, default=datetime(2004, 3, 3, 1), dayfirst=not year_first)
    first.utcoffset()  # raises if it is a day or more
    return first.replace(tzinfo=first.tzinfo or zone), second


def show_time(time: datetime) -> str:
    return time.isoformat(" ", "minutes")
