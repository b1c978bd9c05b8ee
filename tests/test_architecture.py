"""Rules of the design that import-linter cannot see."""

import ast
import graphlib
import pkgutil
import typing
from importlib.util import find_spec, resolve_name
from pathlib import Path

import pytest

import modelsel as ms

ROOT = Path(__file__).parents[1]
INTERFACES = (ms.Model, ms.Loss, ms.Regularizer)
NAMED_TUPLE = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}


class Module:
    """`path` is relative to the folder that holds the package."""

    def __init__(self, path, text):
        self.path, self.nodes = path, list(ast.walk(ast.parse(text)))
        self.package = ".".join(path.parent.parts)
        self.name = self.package if path.stem == "__init__" else f"{self.package}.{path.stem}"

    def all(self, kind):
        return [node for node in self.nodes if isinstance(node, kind)]

    def calls(self, *names):
        return [call for call in self.all(ast.Call) if getattr(call.func, "id", None) in names]

    def imports(self):
        """For each name in a `from` import: its node, and the module that it comes from."""
        for node in self.all(ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), self.package)
            yield from ((alias, source) for alias in node.names)

    def cite(self, nodes):
        return [f"{self.path}:{node.lineno}: {ast.unparse(node)}" for node in nodes]


@pytest.fixture(scope="module")
def modules():
    found = [
        Module(path.relative_to(top), path.read_text(encoding="utf-8"))
        for top, pattern in ((ROOT, "modelsel/**/*.py"), (ROOT / "plugins", "**/*.py"))
        for path in sorted(top.glob(pattern))
    ]
    assert {"modelsel", "modelsel._problem.problem", "modelsel_tuning"} <= {each.name for each in found}
    return found


def planted(text):
    return Module(Path("modelsel/_models/linear.py"), text)


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def own_attributes(module):
    """What the module's classes declare, and what it sets on their instances."""
    classes = module.all(ast.ClassDef)
    for statement in (each for cls in classes for each in cls.body):
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            yield statement.name
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            yield from (node.id for node in names if isinstance(node.ctx, ast.Store))
    types = {cls.name for cls in classes}
    typed = {each.arg for each in module.all(ast.arg) if getattr(each.annotation, "id", None) in types}
    for node in module.all(ast.Attribute):
        if isinstance(node.ctx, ast.Store) and getattr(node.value, "id", None) in {"self", "cls", *typed}:
            yield node.attr


def is_module(package, name):
    return find_spec(package).submodule_search_locations is not None and find_spec(f"{package}.{name}")


def intrusions(module):
    """Where a module uses another's underscored names."""
    allowed = {*own_attributes(module), *NAMED_TUPLE}
    uses = [(node, node.attr) for node in module.all(ast.Attribute)]
    for call in module.calls("getattr", "hasattr", "setattr"):
        if isinstance(call.args[1], ast.Constant):
            uses.append((call, call.args[1].value))
    found = [node for node, name in uses if is_private(name) and name not in allowed]
    for alias, source in module.imports():
        if is_private(alias.name) and not is_module(source, alias.name):
            found.append(alias)
    return module.cite(found)


def is_built_in_part(value):
    """Or a union or collection that holds one."""
    if isinstance(value, type):
        return issubclass(value, INTERFACES) and value not in INTERFACES
    is_collection = isinstance(value, tuple | list | set | frozenset | dict)
    return any(map(is_built_in_part, value if is_collection else typing.get_args(value)))


class Names:
    """What a module's names refer to. Spelling is not enough: the tuning plugin has a `Linear` of its own."""

    def __init__(self, module):
        self._paths = {cls.name: f"{module.name}.{cls.name}" for cls in module.all(ast.ClassDef)}
        for alias in (each for node in module.all(ast.Import) for each in node.names):
            top = alias.name.partition(".")[0]
            self._paths[alias.asname or top] = alias.name if alias.asname else top
        for alias, source in module.imports():
            self._paths[alias.asname or alias.name] = f"{source}.{alias.name}"
        self._values = {
            ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target): node.value
            for node in module.all(ast.Assign | ast.AnnAssign)
        }

    def mean_a_part(self, node, followed=()):
        match node:
            case ast.Tuple(items) | ast.List(items) | ast.Set(items) | ast.Dict(items):
                return any(self.mean_a_part(item, followed) for item in items)
            case ast.BinOp(left, ast.BitOr(), right):
                return self.mean_a_part(left, followed) or self.mean_a_part(right, followed)
            case ast.Name(name) if name in self._values and name not in followed:
                return self.mean_a_part(self._values[name], (*followed, name))
            case ast.Name() | ast.Attribute():
                first, *rest = ast.unparse(node).split(".")
                path = ".".join([self._paths.get(first, ""), *rest])
                return path.startswith("modelsel") and is_built_in_part(looked_up(path))
        return False


def looked_up(path):
    try:
        return pkgutil.resolve_name(path)
    except (AttributeError, ValueError):  # a class inside a function, or an attribute of a call's result
        return None


def class_checks(module):
    """Where a module asks whether something is a built-in model, loss or regularizer."""
    asked = [(call, call.args[1:]) for call in module.calls("isinstance", "issubclass")]
    asked += [(node, [node.left, *node.comparators]) for node in module.all(ast.Compare)]
    asked += [(node, [node.cls]) for node in module.all(ast.MatchClass)]
    asked += [(node, [node.value]) for node in module.all(ast.MatchValue)]
    names = Names(module)
    return module.cite(node for node, classes in asked if any(map(names.mean_a_part, classes)))


def test_no_module_uses_the_underscored_names_of_another(modules):
    assert [place for module in modules for place in intrusions(module)] == []


def test_parts_are_asked_what_they_can_do_and_never_what_class_they_are(modules):
    # The check imports each module, and those of the PyTorch plugin need their extra.
    importable = [
        each for each in modules if find_spec("torch") or not each.name.startswith("modelsel_torch")
    ]
    assert [place for module in importable for place in class_checks(module)] == []


def test_every_folder_of_the_source_has_a_folder_of_tests():
    folders = [path.parent.name.lstrip("_") for path in ROOT.glob("modelsel/*/__init__.py")]
    plugins = [path.parent.name.removeprefix("modelsel_") for path in ROOT.glob("plugins/*/__init__.py")]
    assert "solvers" in folders
    assert "tuning" in plugins
    wanted = [*folders, *(f"plugins/{name}" for name in plugins)]
    assert [name for name in wanted if not any((ROOT / "tests" / name).rglob("test_*.py"))] == []


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("problem._task", 1),
        ("fit.curvature._factor.solve(v)", 1),
        ("getattr(problem, '_task', None)", 1),
        ("problem._task = None; problem._task", 2),
        ("_task = None; problem._task", 1),
        ("class Mine(Base):\n def f(self): return self._inherited", 1),
        ("from modelsel._linalg import columns; columns._BLOCK", 1),
        ("from modelsel._linalg.columns import _BLOCK as size", 1),
        ("from .._linalg.columns import _BLOCK", 1),
        ("from modelsel import _LAZY", 1),
        ("from modelsel_tuning import _options", 0),
        ("from importlib import import_module as _import_module", 0),
        ("row._replace(a=1).__class__", 0),
        ("class Mine:\n _a: int\n def _b(self): self._c = 1\nmine._a, mine._b, mine._c", 0),
        ("class Mine: ...\ndef fill(mine: Mine): mine._a = 1\nother._a", 0),
    ],
)
def test_a_planted_intrusion_is_found(text, count):
    assert len(intrusions(planted(text))) == count


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("isinstance(model, ms.Linear)", 1),
        ("isinstance(model, (str, ms.MLP))", 1),
        ("issubclass(kind, str | ms.WeightDecay)", 1),
        ("type(penalty) is not ms.Quadratic", 1),
        ("ms.MLP == model.__class__", 1),
        ("type(model) in {ms.Linear, ms.MLP}", 1),
        ("kind = type(model); kind is ms.MLP", 1),
        ("KINDS = (ms.Linear, ms.MLP); isinstance(model, KINDS)", 1),
        ("match model:\n case ms.MLP(hidden=()): ...", 1),
        ("match type(model):\n case ms.MLP: ...", 1),
        ("def f(loss):\n from modelsel._losses.regression import Squared as S\n isinstance(loss, S)", 1),
        ("from .mlp import MLP; isinstance(model, MLP)", 1),
        ("class Linear(ms.Model): ...\nisinstance(model, Linear)", 1),
        ("from modelsel_tuning._spaces import Linear; isinstance(space, Linear)", 0),
        ("isinstance(part, ms.Model | ms.Loss | ms.Holdout)", 0),
        ("model = ms.Linear(); model is None", 0),
    ],
)
def test_a_planted_class_check_is_found(text, count):
    assert len(class_checks(planted(f"import modelsel as ms\n{text}"))) == count


def test_there_is_no_cycle_of_imports_between_files(modules):
    """Imports inside functions and for type checkers count too."""
    names = {module.name for module in modules}
    graph = {
        module.name: {
            next(each for each in (f"{source}.{alias.name}", source, None) if each is None or each in names)
            for alias, source in module.imports()
        }
        for module in modules
    }
    assert "modelsel._design.design" in graph["modelsel._design.encoding"]
    graphlib.TopologicalSorter(graph).prepare()


def test_only_the_design_knows_the_kinds_of_column_and_term(modules):
    kinds = ("modelsel._design.columns.", "modelsel._design.terms.kinds")
    outside = [each for each in modules if not each.name.startswith("modelsel._design")]
    found = {alias.name for each in outside for alias, source in each.imports() if source.startswith(kinds)}
    assert found == {"Sweep", "Plugged"}  # a picture for the report, and the kit's way to run a plugin's kind


def test_only_the_intake_knows_of_dask(modules):
    above = [each for each in modules if each.name.startswith(("modelsel._estimators", "modelsel._learners"))]
    knowing = {
        each.package
        for each in above
        for _, source in each.imports()
        if ".chunk" in source and "intake" not in source
    }
    assert knowing == {"modelsel._estimators.intake"}
