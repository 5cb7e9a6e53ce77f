"""One top-level statement, and all that running it could touch. Nothing here runs it."""

import ast
import re
import symtable
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from vqalab.engine.reading.cells import MEASURING_MAGICS, OUTWARD_MAGICS, cell_as_python

ANY_NAME = "*"  # what `from module import *` binds

# Through these, code reaches names that it does not spell out.
_REFLECTIVE_NAMES = re.compile(r"eval|exec|globals|locals|vars|__builtins__")
_REFLECTIVE_MODULES = re.compile(
    r"(__main__|builtins|ctypes|gc|inspect|runpy|unittest|mock)(\..*)?|IPython(?!\.display).*"
)
_REFLECTIVE_ATTRIBUTES = frozenset({"__globals__", "f_globals", "_getframe", "modules"})
_PATCHING_NAMES = frozenset({"setattr", "delattr"})
_PATCHING_ATTRIBUTES = frozenset({"__dict__", "__setattr__", "register_module_forward_hook"})
_IMMUTABLE_CALLS = re.compile(
    r"bool|float|int|str|math\.\w+|torch\.device|torch\.\w+\.is_available"
)
_PLAIN_BASES = frozenset({"nn.Module", "torch.nn.Module", "Module", "object"})
_ABSTRACT_BASES = _PLAIN_BASES | {"torch.optim.Optimizer", "Optimizer"}
_PLAIN_DECORATORS = frozenset({"torch.no_grad()", "torch.inference_mode()"})  # they add no answer
_MAGIC_OPTIONS = re.compile(r"\A(\s*-[nrpls]\s*\w+|\s*-\w\b)*\s*")


class Effort(IntEnum):
    """How surely a statement is somebody's answer."""

    STUB = 0
    OTHER = 1
    DEFINITION = 2


@dataclass(frozen=True)
class Statement:
    """The defaults are the cautious ones: of a statement that runs code and makes objects."""

    line: int
    text: str
    binds: frozenset[str]
    uses: frozenset[str]  # global names, also those that its functions use when they are called
    effort: Effort = Effort.OTHER
    changes: frozenset[str] = frozenset()  # names that its functions declare `global`
    imports: str = ""  # for an import statement, the module's dotted name
    syntax_error: tuple[int, str] | None = None
    modules: frozenset[str] = frozenset()  # all that it may import, at any depth
    runs: bool = True  # whether it does more than bind names
    holds_state: bool = True  # whether using what it binds may change that
    patches: bool = False  # whether it sets an attribute of anything but `self`
    reflects: bool = False  # whether it may reach any name at all

    @property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", self.text))

    def moved_down(self, lines: int) -> "Statement":
        error = self.syntax_error and (self.syntax_error[0] + lines, self.syntax_error[1])
        return replace(self, line=self.line + lines, syntax_error=error)


def describe(node: ast.stmt, text: str, line: int) -> Statement:
    """Raises SyntaxError for what the parser lets through and the compiler does not."""
    if isinstance(node, ast.Return):  # it lost its indent
        raise SyntaxError("'return' outside function")
    binds, uses, changes = _names(text)
    parts = list(ast.walk(node))
    modules = {module for part in parts for module in _imported(part)}
    opens_lab = _opens_lab(node)
    statement = Statement(
        line,
        text,
        frozenset(binds),
        frozenset(uses),
        _effort(node),
        frozenset(changes),
        modules=frozenset(modules),
        runs=not (opens_lab or _only_binds(node)),
        holds_state=not (opens_lab or _is_stateless(node)),
        patches=bool(uses & _PATCHING_NAMES) or any(map(_is_patch, parts)),
        reflects=not opens_lab and _reflects(parts, uses, modules),
    )
    if "get_ipython" in uses:
        statement = _with_magics(statement, parts)
    return statement


def describe_import(node: ast.Import | ast.ImportFrom, line: int) -> Iterator[Statement]:
    """One statement for each name, so that an import that fails takes no other with it."""
    for alias in node.names:
        single: ast.stmt = ast.Import([alias])
        module = alias.name
        if isinstance(node, ast.ImportFrom):
            single = ast.ImportFrom(node.module, [alias], node.level)
            module = node.module or alias.name
        modules = frozenset(_imported(single))
        yield Statement(
            line,
            ast.unparse(single),
            binds=frozenset([alias.asname or alias.name.partition(".")[0]]),
            uses=frozenset(),
            imports=module,
            modules=modules,
            runs=False,
            holds_state=False,
            reflects=any(map(_REFLECTIVE_MODULES.fullmatch, modules)),
        )


def _names(text: str) -> tuple[set[str], set[str], set[str]]:
    """The global names that it binds, that it uses, and that its functions may bind."""
    top = symtable.symtable(text, "", "exec")
    binds = {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}
    uses = {s.get_name() for s in top.get_symbols() if s.is_referenced()}
    changes = set()
    scopes = top.get_children()
    for scope in scopes:
        scopes += scope.get_children()
        for symbol in scope.get_symbols():
            # In a class, `scale = scale` reads the global.
            if symbol.is_global() or (isinstance(scope, symtable.Class) and symbol.is_referenced()):
                uses.add(symbol.get_name())
            if symbol.is_declared_global():
                changes.add(symbol.get_name())
    if re.search(r"\bimport\s+\*", text):
        binds.add(ANY_NAME)
    return binds, uses, changes


def _imported(node: ast.AST) -> list[str]:
    """Dotted names. `from a import b` gives "a.b", and a relative import starts with a dot."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        package = "." * node.level + (f"{node.module}." if node.module else "")
        return [package + alias.name for alias in node.names]
    return []


def _opens_lab(node: ast.stmt) -> bool:
    """`lab = Lab(globals())`. A Lab reads the notebook's names, and changes none."""
    return isinstance(node, ast.Assign) and ast.unparse(node.value) == "Lab(globals())"


def _is_immutable(node: ast.expr | None) -> bool:
    """Whether it is a number, a string or the like, made without any code of the student's."""
    if isinstance(node, ast.Call):
        is_known = _IMMUTABLE_CALLS.fullmatch(ast.unparse(node.func))
        return bool(is_known) and not node.keywords and all(map(_is_immutable, node.args))
    if isinstance(node, ast.UnaryOp | ast.BinOp | ast.Tuple | ast.IfExp):
        operands = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        return all(map(_is_immutable, operands))
    return node is None or isinstance(node, ast.Constant)


def _is_stateless(node: ast.stmt) -> bool:
    if isinstance(node, ast.FunctionDef):
        defaults = [*node.args.defaults, *node.args.kw_defaults]
        is_hook = node.name == "__init_subclass__"
        return not (node.decorator_list or is_hook) and all(map(_is_immutable, defaults))
    if isinstance(node, ast.ClassDef):
        return not (node.decorator_list or node.keywords) and all(map(_is_stateless, node.body))
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return all(isinstance(each, ast.Name) for each in targets) and _is_immutable(node.value)
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and _is_immutable(node.value))


def _only_binds(node: ast.stmt) -> bool:
    bases = node.bases if isinstance(node, ast.ClassDef) else []
    return _is_stateless(node) and all(ast.unparse(base) in _PLAIN_BASES for base in bases)


def _is_patch(node: ast.AST) -> bool:
    if not isinstance(node, ast.Attribute):
        return False
    if isinstance(node.ctx, ast.Load):
        return node.attr in _PATCHING_ATTRIBUTES
    owner = ast.unparse(node.value)
    return owner.partition(".")[0] != "self" or "__" in owner


def _reflects(parts: list[ast.AST], uses: set[str], modules: set[str]) -> bool:
    if any(map(_REFLECTIVE_NAMES.fullmatch, uses)):
        return True
    if any(map(_REFLECTIVE_MODULES.fullmatch, modules)):
        return True
    # `"google.colab" in sys.modules` and `model.modules()` reach nothing.
    harmless = {part.comparators[0] for part in parts if isinstance(part, ast.Compare)}
    harmless |= {part.func for part in parts if isinstance(part, ast.Call) and not part.args}
    return any(
        isinstance(part, ast.Attribute)
        and part.attr in _REFLECTIVE_ATTRIBUTES
        and not (part.attr == "modules" and part in harmless)
        for part in parts
    )


def _with_magics(statement: Statement, parts: list[ast.AST]) -> Statement:
    """Add what its magics touch. Any other use of the shell may touch everything."""
    calls = [part for part in parts if isinstance(part, ast.Call)]
    magics = [call for call in calls if _is_shell(getattr(call.func, "value", None))]
    if len(magics) < sum(map(_is_shell, calls)) or not magics:
        return replace(statement, reflects=True)
    for call in magics:
        method = getattr(call.func, "attr", "")
        name, *code = [str(getattr(argument, "value", "")) for argument in call.args] or [""]
        is_magic = method in ("run_line_magic", "run_cell_magic")
        if method in ("system", "getoutput") or (is_magic and name in OUTWARD_MAGICS):
            continue
        if not is_magic or name not in MEASURING_MAGICS:
            return replace(statement, reflects=True)
        try:
            inner = _describe_block(_MAGIC_OPTIONS.sub("", "\n".join(code)))
        except SyntaxError:
            return replace(statement, reflects=True)
        binds = frozenset() if name == "timeit" else inner.binds  # it runs them in a function
        statement = replace(
            statement,
            binds=statement.binds | binds,
            uses=statement.uses | inner.uses,
            changes=statement.changes | inner.changes,
            modules=statement.modules | inner.modules,
            patches=statement.patches or inner.patches,
            reflects=statement.reflects or inner.reflects,
        )
    return statement


def _is_shell(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") == "get_ipython"


def _describe_block(code: str) -> Statement:
    text = cell_as_python(code)
    return describe(ast.If(ast.Constant(True), ast.parse(text).body, []), text, 1)


def _effort(node: ast.AST) -> Effort:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return Effort.STUB if _is_stub(node) else Effort.DEFINITION
    blocks = [p for p in ast.iter_child_nodes(node) if isinstance(p, ast.stmt | ast.ExceptHandler)]
    return max([Effort.OTHER, *map(_effort, blocks)])


def _is_stub(node: ast.FunctionDef | ast.ClassDef) -> bool:
    if any(ast.unparse(each) not in _PLAIN_DECORATORS for each in node.decorator_list):
        return False
    if isinstance(node, ast.ClassDef):
        methods = {part.name: part for part in node.body if isinstance(part, ast.FunctionDef)}
        is_replaced = "__call__" in methods or any(isinstance(p, ast.Assign) for p in node.body)
        if "forward" in methods:
            return _is_stub(methods["forward"]) and not is_replaced
        # Any other class, such as an optimiser, if it has nothing but `__init__` and stubs.
        asked = [method for name, method in methods.items() if name != "__init__"]
        inherits = any(ast.unparse(base) not in _ABSTRACT_BASES for base in node.bases)
        return bool(asked) and all(map(_is_stub, asked)) and not (is_replaced or inherits)
    *docstring, last = node.body
    return (
        len(docstring) == (ast.get_docstring(node) is not None)
        and isinstance(last, ast.Raise)
        and "NotImplementedError" in ast.unparse(last)
    )
