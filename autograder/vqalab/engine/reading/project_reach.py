"""Which of a student's statements make up their project, and which only try it out."""

import ast
from collections.abc import Collection

from vqalab.engine.reading.cells import parse
from vqalab.engine.reading.program import Program
from vqalab.engine.reading.selection import Links
from vqalab.engine.reading.statements import Statement


def without_experiments(program: Program, name: str, off_limits: Collection[str]) -> Program:
    """Without what builds on a name that is off limits, unless the project needs it by name.

    That is the student's own training runs, which would otherwise use up the project's time.
    """
    links = Links(program.statements, ())
    experiments = links.building_on(lambda each: not names_in(each).isdisjoint(off_limits))
    left_out = set(experiments) - set(links.named_by([name]))
    return program.with_statements([each for each in program.statements if each not in left_out])


def statements_of(program: Program, name: str) -> list[tuple[str, Statement]]:
    """Those of its own file, and what they name in the files that they import; each with a path."""
    found = dict.fromkeys((program.path, statement) for statement in _feeding(program, name))
    helpers = {file.path: Links(file.statements, ()) for file in program.files[1:]}
    while True:
        names = {word for _, statement in found for word in names_in(statement)}
        named = [(path, each) for path, links in helpers.items() for each in links.named_by(names)]
        if set(named) <= set(found):
            return list(found)
        found |= dict.fromkeys(named)


def _feeding(program: Program, name: str) -> list[Statement]:
    """What it needs by name, and what may alter that. A notebook's set-up cell is neither."""
    links = Links(program.statements, ())
    defined = {bound for each in links.named_by([name]) if not each.imports for bound in each.binds}
    altering = [each for each in program.statements if each.patches or each.uses & defined]
    altering = [each for each in altering if each.runs]
    used = [used for each in altering for used in each.uses]
    return [*links.named_by([name, *used]), *altering]


def names_in(statement: Statement) -> set[str]:
    """The global names, attributes and imports that it spells out. Local variables are not."""
    names = set(statement.uses)
    for node in nodes_of(statement):
        if isinstance(node, ast.Attribute):
            names.add(node.attr)
        elif isinstance(node, ast.alias):
            names.update(node.name.split("."))
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.update(node.module.split("."))
    return names


def nodes_of(statement: Statement) -> list[ast.AST]:
    tree = parse(statement.text)
    return [] if isinstance(tree, SyntaxError) else list(ast.walk(tree))
