"""One version of an answer: what runs of its file, and the files that it may import."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath

from vqalab.engine.reading.libraries import is_always_there
from vqalab.engine.reading.selection import Links
from vqalab.engine.reading.source_file import SourceFile, is_notebook
from vqalab.engine.reading.statements import Effort, Statement

_RELATIVE = {""}  # the top-level module of `from . import x`


@dataclass(frozen=True)
class Program:
    """The first file has only the statements that can matter. The others are whole."""

    files: list[SourceFile]
    line: int  # where the answer is defined
    skipped: list[tuple[int, str]]  # syntax errors in its file that belong to no definition
    # The statements that it needs by name, each with its file's path.
    named: list[tuple[str, Statement]] = field(default_factory=list)
    late_stubs: list[Statement] = field(default_factory=list)  # left out: they follow an answer
    aliases: dict[str, str] = field(default_factory=dict)  # further paths for renamed helpers
    as_main: bool = False  # whether a script runs as `python FILE` would, and not as an import

    @property
    def path(self) -> str:
        return self.files[0].path

    @property
    def statements(self) -> list[Statement]:
        return self.files[0].statements

    @property
    def code(self) -> list[list[str]]:
        return [[statement.text for statement in file.statements] for file in self.files]

    @cached_property
    def uses(self) -> frozenset[str]:
        named = [s for _, s in self.named] or [s for file in self.files for s in file.statements]
        return frozenset(name for s in named for name in s.uses | s.binds)

    @property
    def libraries(self) -> set[str]:
        """The top-level modules that it may import, but for the student's own."""
        statements = [statement for file in self.files for statement in file.statements]
        return {library for s in statements for library in self.libraries_of(s)}

    def libraries_of(self, statement: Statement) -> set[str]:
        return {module.partition(".")[0] for module in statement.modules} - self._own_modules

    @cached_property
    def _own_modules(self) -> set[str]:
        """Its files, and those that it may write itself, as with `%%writefile`."""
        texts = [statement.text for statement in self.statements if statement.runs]
        written = [path for text in texts for path in re.findall(r"[\w/]{1,200}\.py\b", text)]
        paths = [*(file.path for file in self.files), *self.aliases, *written]
        return {name for path in paths for name in importable_names(path)} | _RELATIVE

    def with_statements(self, statements: list[Statement]) -> "Program":
        return replace(self, files=[replace(self.files[0], statements=statements), *self.files[1:]])

    def to_json(self) -> list:
        return [[file.path, [[s.line, s.text] for s in file.statements]] for file in self.files]

    def setting(self) -> dict:
        """What a Loader needs besides `to_json`."""
        return {
            "texts": {file.path: file.text for file in self.files},
            "aliases": self.aliases,
            "as_main": self.as_main,
        }


def module_name(path: str) -> str:
    """What a file is imported as, also once it has become `utils-1.py` or `utils (1).py.txt`."""
    return re.sub(r"(-\d+| ?\(\d+\))*\.py(\.txt)?$", "", PurePosixPath(path).name)


def importable_names(path: str) -> set[str]:
    """The words by which an import or `%run` may come to this file."""
    name = PurePosixPath(path).name.partition(".")[0] if is_notebook(path) else module_name(path)
    return {name, *PurePosixPath(path).parent.parts}


class Candidates:
    """The answers that one file may hold, among the other files of its hand-in."""

    def __init__(
        self,
        source: SourceFile,
        sources: Sequence[SourceFile],
        exercises: Collection[str],
        given: Collection[str] = (),
    ) -> None:
        """`given` has the paths of the course's own files, which count as a library does."""
        self.source, self._given = source, given
        self._others = [other for other in sources if other is not source]
        self._late_stubs = list(_late_stubs(source.statements, exercises))

    @cached_property
    def _links(self) -> Links:
        written = [other for other in self._others if other.path not in self._given]
        own = {name for other in written for name in importable_names(other.path)}
        own = {name for name in own if not is_always_there(name)} | _RELATIVE
        late = set(self._late_stubs)
        return Links([s for s in self.source.statements if s not in late], own)

    def effort(self, name: str) -> Effort | None:
        """How surely the file answers this exercise; None if it does not have it at all."""
        statements = self.source.statements
        efforts = [s.effort for s in statements if name in s.binds or name in s.changes]
        if efforts and self._links.patches_of(name):
            return Effort.DEFINITION
        defines = rf"""(def|class) +{name}\b|\b{name}(['"]\])? *="""
        if any(re.search(defines, text) for text in self._indirect_texts):
            efforts.append(Effort.OTHER)
        return max(efforts, default=None)

    @cached_property
    def _indirect_texts(self) -> list[str]:
        """Where `exec`, `%run` or `import *` may find a definition."""
        unbounded = self._links.unbounded()
        helpers = self._helpers(unbounded) if unbounded else []
        return [*(s.text for s in unbounded), *(helper.text for helper in helpers)]

    def imports(self, name: str) -> bool:
        """Whether it takes this exercise from another of the student's files."""
        binders = [s for s in self.source.statements if name in s.binds and s.imports]
        return bool(self._helpers([*binders, *self._links.unbounded()]))

    def program(self, name: str) -> Program:
        statements = self._links.select(name)
        helpers = self._helpers(statements)
        if any(self._looks_back(s) for helper in helpers for s in helper.statements):
            statements = list(self._links.statements)
            helpers = self._helpers(statements)
        definitions = [s for s in statements if name in s.binds] or self._links.unbounded()
        line = max(definitions or statements, key=lambda s: (s.effort, s.line)).line
        skipped = [s.syntax_error for s in self.source.statements if s.syntax_error and not s.binds]
        named = self._named(name, helpers)
        bound = {bound for _, statement in named for bound in statement.binds}
        return Program(
            [replace(self.source, statements=statements), *helpers],
            line,
            skipped,
            named,
            [stub for stub in self._late_stubs if stub.binds & bound],
            self._aliases(statements, helpers),
        )

    def _looks_back(self, statement: Statement) -> bool:
        """Whether a helper's statement may read or change the names of this file."""
        imported = {part for module in statement.modules for part in module.split(".")}
        return statement.reflects or module_name(self.source.path) in imported

    def _named(self, name: str, helpers: list[SourceFile]) -> list[tuple[str, Statement]]:
        patched_with = {used for patch in self._links.patches_of(name) for used in patch.uses}
        named = [(self.source.path, s) for s in self._links.named_by([name, *patched_with])]
        links = [(helper.path, Links(helper.statements, ())) for helper in helpers]
        # Helpers import each other, so go round until no new statement turns up.
        while helpers:
            words = {name}.union(*(s.words for _, s in named))
            found = [(path, s) for path, each in links for s in each.named_by(words)]
            if set(found) <= set(named):
                break
            named = list(dict.fromkeys([*named, *found]))
        return named

    def _helpers(self, statements: list[Statement]) -> list[SourceFile]:
        """The other files that these statements may import or run, directly or not."""
        found: dict[str, SourceFile] = {}
        queue = [statements]
        for group in queue:
            dotted = [module.split(".") for s in group for module in s.modules]
            # Only the first part decides: `tools.numbers` is not Python's own `numbers`.
            imported = {part for parts in dotted if not is_always_there(parts[0]) for part in parts}
            spoken = {word for s in group if _loads_by_name(s) for word in s.words}
            wanted = imported | spoken
            for other in self._others:
                if other.path not in found and _is_wanted(other.path, wanted, spoken):
                    found[other.path] = other
                    queue.append(other.statements)
        return list(found.values())

    def _aliases(self, statements: list[Statement], helpers: list[SourceFile]) -> dict[str, str]:
        """Where imports look for the helpers that an upload has renamed, or moved."""
        here = PurePosixPath(self.source.path).parent
        scripts = sorted(helper.path for helper in helpers if not is_notebook(helper.path))
        aliases = {}
        for path in scripts:
            plain = PurePosixPath(path).with_name(f"{module_name(path)}.py").as_posix()
            if plain not in scripts:
                aliases[plain] = path
        everything = [*statements, *(s for helper in helpers for s in helper.statements)]
        folders = {folder for path in scripts for folder in PurePosixPath(path).parent.parts}
        for module in sorted({s.imports for s in everything if "." in s.imports}):
            package, *_, last = module.split(".")
            if package not in folders and not is_always_there(package):
                for path in (path for path in scripts if module_name(path) == last):
                    aliases[(here / f"{module.replace('.', '/')}.py").as_posix()] = path
        return aliases


def _loads_by_name(statement: Statement) -> bool:
    """Whether a file's name in its text may be a file that it runs."""
    return statement.reflects or bool(
        re.search(r"import_?module|__import__|\.py\b", statement.text)
    )


def _is_wanted(path: str, imported: set[str], spoken: set[str]) -> bool:
    file = PurePosixPath(path)
    if is_notebook(path):
        return "ipynb" in spoken and set(re.findall(r"\w+", file.name)) <= spoken
    if file.name == "__init__.py":
        return file.parent.name in imported
    return set(re.findall(r"\w+", module_name(path))) <= imported


def _late_stubs(statements: list[Statement], exercises: Collection[str]) -> Iterator[Statement]:
    """An untouched stub below an answer would replace it, which nobody means."""
    answered: set[str] = set()
    for statement in statements:
        if statement.effort == Effort.STUB and statement.binds & answered:
            yield statement
        elif statement.effort == Effort.DEFINITION or statement.imports:
            answered |= statement.binds.intersection(exercises)
