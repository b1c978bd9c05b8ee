"""A registration lasts as long as its process, so those that succeed get a process of their own."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

import modelsel as ms
from modelsel._registry.registry import Registry, built_in

GRID = '''
import attrs
import modelsel as ms

@attrs.frozen
class Grid(ms.SelectionStrategy):
    """Try a few shared values."""

    values: tuple[float, ...] = (1e-4, 1e-2, 1.0)

    def search(self, problem: ms.Problem, run: ms.Run) -> ms.Status:
        for value in self.values:
            run.record(problem.evaluate(value, mask=run.mask))
        return ms.Status.CONVERGED

@ms.hookimpl
def modelsel_strategies() -> dict[str, type[ms.SelectionStrategy]]:
    return {"grid": Grid}
'''


def output_of(program, folder):
    done = subprocess.run([sys.executable, "-c", program], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines(), done.stderr


def test_a_strategy_is_registered_as_in_a_notebook(tmp_path):
    program = """
import sys
print("grid" in ms.strategies())
ms.register(sys.modules[__name__])
ms.register(sys.modules[__name__])
print(ms.strategies().count("grid"))
problem = ms.Problem([[x] for x in range(8)], range(8), validation=ms.Holdout(0.5))
for strategy in ("grid", ms.strategy("grid", values=(3, 2))):
    result = ms.select(problem, strategy)
    print(result.history[0].strategy, result.evaluations, *result.kappa)
"""
    assert output_of(GRID + program, tmp_path) == (["False", "1", "grid 3 0.0001", "grid 2 2.0"], "")


def test_broken_and_clashing_entry_points_leave_the_rest_working(tmp_path):
    plugins = {
        "on_import": "raise RuntimeError('no licence')",
        "in_hook": GRID.replace('{"grid": Grid}', "1 / 0"),
        "first": GRID.replace('{"grid": Grid}', '{"grid": Grid, "mesh": Grid}'),
        "second": GRID,
    }
    package = tmp_path / "extras-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: extras\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[modelsel]\n" + "".join(f"{n} = {n}\n" for n in plugins))
    for name, source in plugins.items():
        (tmp_path / f"{name}.py").write_text(source)
    program = """
import modelsel as ms
print(type(ms.strategy("mesh")).__name__, ms.strategy("lbfgs").space)
try:
    ms.strategy("grid")
except ms.PluginError as error:
    print(error)
"""
    (working, clash), warnings = output_of(program, tmp_path)
    assert working == "Grid log"
    assert "'first' (extras 1.0) and 'second' (extras 1.0)" in clash
    assert "'on_import' (extras 1.0). It raised RuntimeError: no licence" in warnings
    assert "'in_hook' (extras 1.0). It raised ZeroDivisionError" in warnings


@pytest.mark.parametrize(
    ("hooks", "message"),
    [
        ({}, "offers nothing"),
        ({"modelsel_strategies": lambda: {}}, "lacks the decorator"),
        ({"modelsel_strategy": ms.hookimpl(lambda: {})}, "Did you mean 'modelsel_strategies'"),
        ({"modelsel_strategies": ms.hookimpl(lambda: ["grid"])}, "must return a dict"),
        ({"modelsel_strategies": ms.hookimpl(lambda: {"grid": int})}, "subclasses of SelectionStrategy"),
        ({"modelsel_strategies": ms.hookimpl(lambda: {"grid": ms.SelectionStrategy})}, "methods search"),
    ],
)
def test_a_faulty_plugin_is_refused_with_the_reason(hooks, message):
    before = ms.strategies()
    with pytest.raises(ms.PluginError, match=message):
        ms.register(SimpleNamespace(**hooks))
    assert ms.strategies() == before


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(ms.InputError, match="Did you mean 'conjugate-gradient'"):
        ms.strategy("conjugate_gradient")
    with pytest.raises(ms.InputError, match="Did you mean 'max_steps'"):
        ms.strategy("lbfgs", maxsteps=3)


@pytest.mark.parametrize("package", ["extras", ""])
def test_a_saved_part_of_a_plugin_is_not_taken_for_the_built_in_one_of_its_name(package):
    registry = Registry(list)
    assert type(registry.make("loss", "quantile", package="modelsel")) is ms.Quantile
    with pytest.raises(ms.PluginError, match="There is no loss 'quantile'"):
        registry.make("loss", "quantile", package=package)
    with pytest.warns(UserWarning, match="means modelsel's own loss"):
        registry.register(SimpleNamespace(modelsel_losses=ms.hookimpl(lambda: {"quantile": ms.Tweedie})))
    assert type(registry.make("loss", "quantile", package=package)) is ms.Tweedie
    assert type(registry.make("loss", "quantile")) is ms.Quantile


def test_each_built_in_part_is_found_by_its_name_and_by_its_class():
    registry = Registry(lambda: pytest.fail("The plugins were loaded."))
    for offer in built_in():
        found = registry.offer_of(registry.make(offer.kind, offer.name))
        assert (found.kind, found.name, found.made_by) == (offer.kind, offer.name, offer.made_by)


def test_predicting_with_built_in_parts_imports_nothing_slow(tmp_path):
    program = f"""
import pkgutil, sys, types
from importlib import import_module
import numpy as np

sys.modules["modelsel"] = package = types.ModuleType("modelsel")  # without the package's own exports
package.__path__ = {list(ms.__path__)}
for folder in ("modelsel._interfaces", "modelsel._runtime"):
    for module in pkgutil.iter_modules(import_module(folder).__path__):
        import_module(folder + "." + module.name)
from modelsel._registry.registry import BUILT_IN, registry

for name in ("linear", "mlp"):
    model = registry.make("model", name, package="modelsel")
    outputs = model.outputs(np.ones(len(model.layout(2, 1).layer)), np.eye(2))
    for loss in BUILT_IN["loss"]:
        registry.make("loss", loss).mean(outputs)
print(*sys.modules, sep="\\n")
"""
    slow = ("scipy", "sklearn", "pandas", "pluggy", "importlib.metadata")
    engine = ("modelsel._penalties", "modelsel._objective", "modelsel._solvers")
    modules, _ = output_of(program, tmp_path)
    assert "modelsel._losses.tweedie" in modules
    assert [name for name in modules if name.startswith(slow + engine)] == []
