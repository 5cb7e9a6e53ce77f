"""Loading a course's catalogue: the installed one that it names, and its own checks on top."""

import functools
import hashlib
import inspect
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from vqalab.engine.model import plain
from vqalab.engine.model.catalogue import DEFAULT, Catalogue, installed_catalogue
from vqalab.engine.model.course import Course, did_you_mean
from vqalab.engine.model.declared import Gate, PlainTest, Promise, Rules
from vqalab.engine.model.draw import Draw
from vqalab.engine.model.exercise import Exercise, Mistake, Test
from vqalab.engine.model.gate import GateSpec
from vqalab.engine.model.project import Project
from vqalab.engine.model.properties import Caller, Property
from vqalab.engine.reading import course_folder as contents
from vqalab.engine.sources.checks_file import ChecksFile, imported_modules
from vqalab.engine.sources.solutions.exercise import Derived, Source
from vqalab.engine.sources.solutions.recording import Recording
from vqalab.errors import UsageError

Value = TypeVar("Value")
_LOCK = threading.RLock()


def catalogue_of(course: Course) -> Catalogue:
    own = own_checks(course)
    return own.catalogue if own else _installed(course.folder)


def with_practice(course: Course, pattern: str | None) -> Course:
    """The course with the practice exercises that `pattern` names, each worth nothing."""
    catalogue = catalogue_of(course)
    for name in (word.strip() for word in (pattern or "").split(",")):
        if name in course.homes or name not in catalogue.exercises:
            continue
        for index, each in enumerate(course.assignments):
            file = course.folder / f"{each.name}.py"
            if file.is_file() and re.search(rf"(def|class) +{name}\b".encode(), file.read_bytes()):
                assignments = list(course.assignments)
                assignments[index] = replace(each, exercises={**each.exercises, name: 0})
                homes = {**course.homes, name: each.name}
                course = replace(course, assignments=tuple(assignments), homes=homes)
                break
    return course


def _installed(folder: Path) -> Catalogue:
    return installed_catalogue(contents.settings_in(folder).get("catalogue", DEFAULT))


def own_checks(course: Course) -> "OwnChecks | None":
    """None for a course that has only installed exercises and gates."""
    folder = course.folder
    files = [folder / "course.toml", contents.checks_file(folder), *sorted(folder.glob("*.py"))]
    if recording := contents.recording_of(folder):
        files = sorted(recording.glob("*.*"))
    with _LOCK:
        stamps = [
            (file, file.stat().st_mtime_ns, file.stat().st_size) for file in files if file.is_file()
        ]
        declared = tuple(contents.declared_files(folder).items())
        return _own_checks(folder, tuple(stamps), declared)


@functools.lru_cache(maxsize=8)
def _own_checks(folder: Path, *_as_of: object) -> "OwnChecks | None":
    own = OwnChecks(folder)
    return own if own.homes or own.gate_names else None


class _Lazy(Mapping[str, Value], Generic[Value]):
    """Each value is made when it is first needed: most of them take torch, and some seconds."""

    def __init__(self, names: Iterable[str], make: Callable[[str], Value]) -> None:
        self._names, self._make = dict.fromkeys(names), functools.cache(make)

    def __getitem__(self, name: str) -> Value:
        if name not in self._names:
            raise KeyError(name)
        with _LOCK:
            return self._make(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class OwnChecks:
    """What a course's folder adds to the installed catalogue."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.recording = folder, contents.recording_of(folder)
        self.homes = contents.own_exercises(folder, contents.settings_in(folder))
        self.project_names = contents.own_projects(contents.settings_in(folder))
        self.gate_names = [*contents.own_gates(folder), *self.project_names]
        self._index = contents.index_of(self.recording) if self.recording else {}
        self._base = base = _installed(folder)
        gates = [name for name in [*base.gates, *self.gate_names] if name not in self.homes]
        self.catalogue = Catalogue(
            _Lazy([*base.exercises, *self.homes], self._exercise),
            _Lazy(gates, self._gate),
            self._digests,
            base.module,
            base.installed - set(self.homes),
            _Lazy(gates, self._parts),
            stand_ins=_Lazy(self.homes, self._stand_in),
        )

    @functools.cached_property
    def lessons(self) -> Any:
        from vqalab.engine.sources.solutions.lessons import (
            Lessons,  # a kit's judge does without torch
        )

        return Lessons(self.folder)

    @functools.cached_property
    def text(self) -> ChecksFile:
        """`checks.py`, not yet run."""
        return ChecksFile(contents.checks_file(self.folder), contents.read_checks(self.folder))

    @functools.cached_property
    def checks(self) -> ChecksFile:
        checks = ChecksFile(self.text.file, self.text.text)
        wanted = [] if self.recording else list(imported_modules(checks.text))
        with self.lessons.importable(wanted):
            checks.run()
        known = [*self.homes, *self.gate_names]
        for each in [] if self.recording else checks.declarations:
            if isinstance(each.value, Project) and each.subject not in self.project_names:
                listing = f"projects = {{ {each.subject} = 10 }}"
                raise UsageError(f"{each.where}: course.toml must list it, as in {listing}.")
            if each.subject not in known:
                raise UsageError(
                    f"{each.where}: '{each.subject}' is no exercise that course.toml lists and a "
                    f"lesson solves{did_you_mean(each.subject, known)}"
                )
        return checks

    def _exercise(self, name: str) -> Exercise:
        if name not in self.homes:
            return self._base.exercises[name]
        has_code = not self.recording or name in self._index["with code"]
        checks = self.checks if has_code else self.text
        for looped in checks.about(name, Exercise):
            return looped
        source: Source
        if self.recording:
            file = self.recording / f"{name}.cases"
            source, driver = Recording(file.read_bytes(), file), self._index["drivers"].get(name)
        else:
            source = self.lessons.source(self.homes[name], name, checks)
            driver = self.driver_of(name)
        about = source.describe()
        return Derived(
            name,
            axes=dict.fromkeys(about["axes"], ""),
            inputs=_no_loop_reference,
            outputs=about["outputs"],
            reference=_no_loop_reference,
            no_loops=about["no_loops"],
            forbidden=about["forbidden"],
            properties=[_property(each) for each in checks.about(name, Promise)],
            mistakes=[Mistake(*each) for each in about["mistakes"]],
            tests=[
                Test(each.function.__name__, each.function, each.is_hidden)
                for each in checks.about(name, PlainTest)
            ],
            source=source,
            driver=checks.code_of(driver) if driver else {},
        )

    def driver_of(self, name: str) -> str | None:
        for rules in self.checks.about(name, Rules):
            if rules.call:
                return self.checks.name_of(rules.call, self.checks.place_of(rules))
        return None

    def stand_in_of(self, name: str) -> str | None:
        """The name of its oracle, if that stands in for it."""
        if self.recording:
            return self._index.get("stand-ins", {}).get(name)
        for rules in self.checks.about(name, Rules):
            where = self.checks.place_of(rules)
            if rules.stands_in and rules.oracle is None:
                raise UsageError(f"{where}: `stands_in` needs an `oracle`.")
            if rules.stands_in and rules.oracle:
                return self.checks.name_of(rules.oracle, where)
        return None

    def _stand_in(self, name: str) -> dict[str, str] | None:
        oracle = self.stand_in_of(name)
        return self.text.code_of(oracle) if oracle else None

    def _gate(self, name: str) -> GateSpec:
        if name not in self.gate_names:
            return self._base.gates[name]
        # These import torch.
        from vqalab.engine.sources.gates import gate_spec
        from vqalab.engine.sources.projects import project_spec

        if name in self.project_names:
            return project_spec(self.checks.the_only(name, Project, "Project"), self.checks)
        return gate_spec(self.checks.the_only(name, Gate, "gate"), self.checks)

    def _parts(self, name: str) -> tuple[str, ...]:
        if name in self._index.get("gates", {}):
            return tuple(self._index["gates"][name])
        if name not in self.gate_names:  # a kit may lack the exercises of a gate that it never sets
            return self._base.parts[name]
        parts = self.catalogue.gates[name].parts
        for part in parts:
            if part not in self.catalogue.exercises:
                known = did_you_mean(part, self.homes)
                raise UsageError(f"{self.text.file}: the gate {name} needs '{part}'{known}")
        return parts

    def _digests(self, name: str) -> list[str]:
        if name not in self.homes and name not in self.gate_names:
            return self._base.digests(name)
        parts = self.catalogue.parts[name] if name in self.gate_names else ()
        files = [self.text.text.encode(), *contents.declared_files(self.folder).values()]
        if name in self.homes:
            lesson = self.folder / f"{self.homes[name]}.py"
            file = self.recording / f"{name}.cases" if self.recording else lesson
            files += [file.read_bytes()] if file.is_file() else []
        own = [hashlib.sha256(content).hexdigest() for content in files]
        return own + [digest for part in parts for digest in self._digests(part)]


def _no_loop_reference(*_: object) -> None:
    raise TypeError("this exercise has recorded results, and no loop reference")


def _property(promise: Promise) -> Property:
    def holds(exercise: Exercise, draw: Draw, run: Caller) -> bool:
        import torch

        assert draw.known
        results = [
            _as_written(array, kind)
            for array, kind in zip(run(draw.arrays).values(), draw.known.types, strict=True)
        ][: draw.call["returns"]]
        arrays = {name: plain.TensorValue(array) for name, array in draw.arrays.items()}
        known = draw.recipe.sizes | draw.options | arrays
        known["result"] = results[0] if len(results) == 1 else tuple(results)
        wanted = {n: known[n] for n in inspect.signature(promise.holds).parameters if n in known}
        try:
            return bool(promise.holds(**plain.detached(wanted, tensor=torch.from_numpy)))
        except Exception:  # a wrong result may have any shape
            return False

    return Property(promise.text, holds)


def _as_written(array: Any, kind: str) -> Any:
    if kind in ("plain", "number"):
        return array[()]
    return plain.TensorValue(array.astype("float64" if kind == "float" else kind))
