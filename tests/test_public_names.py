"""public_names.txt lists the names and signatures that the docs show, so that a change to one is deliberate.

`python tests/test_public_names.py` writes it anew. In its diff, a line may be added or gain optional arguments.
Any other change breaks programs that follow the docs.
"""

import enum
import inspect
import re
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest
import typer

import modelsel as ms
from modelsel import testing
from modelsel._cli.app import app
from modelsel._registry.registry import built_in, registry

ROOT = Path(__file__).parents[1]
LIST = ROOT / "tests/public_names.txt"
DOCS = "\n".join(
    page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
)
WORDS_IN_CODE = set(re.findall(r"[\w-]+", " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", DOCS))))
# Each name in the API reference, and whether its members are left out there.
REFERENCE = dict(re.findall(r"(?m)^::: (\S+)(\s+options:\s+members: false)?", DOCS))
MADE_BY_THE_CORE = (
    ms.Comparison,
    ms.Curvature,
    ms.Evaluation,
    ms.Fit,
    ms.Learnt,
    ms.Result,
    ms.Run,
    ms.Step,
    ms.TrainingRows,
)


def signature(function):
    found = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in found.parameters.values()]
    return found.replace(parameters=bare, return_annotation=found.empty)


def members(name, cls, objects):
    """Yield the line of each member, and whether the docs show it. Those of a public base are listed there."""
    public_bases = [base for base in cls.__mro__[1:] if base.__name__ in ms.__all__]
    own = {key for base in cls.__mro__ if base.__module__.startswith("modelsel") for key in vars(base)}
    own |= {key for each in objects if type(each) is cls for key in getattr(each, "__dict__", ())}
    own |= set(attrs.fields_dict(cls)) if attrs.has(cls) else set()
    for key in own:
        is_scikit_learns = re.fullmatch(r"set_\w+_request", key)
        if key.startswith("_") or is_scikit_learns or any(hasattr(base, key) for base in public_bases):
            continue
        value = getattr(cls, key, None)
        is_described = (inspect.isfunction(value) or isinstance(value, property)) and value.__doc__
        is_in_reference = REFERENCE.get(name) == "" and (
            is_described or re.search(rf"\b{key}\b", cls.__doc__)
        )
        line = f"{name}.{key}{signature(value) if inspect.isfunction(value) else ''}"
        yield line, key in WORDS_IN_CODE or bool(is_in_reference)


def instances():
    """Yield the objects whose attributes are set by `__init__` or `fit`, so that their classes do not show them."""
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(20, 2)), columns=["a", "b"]), rng.normal(size=20)
    runs = []

    class Once(ms.SelectionStrategy):
        def search(self, problem, run):
            runs.append(run)
            run.record(problem.evaluate(run.kappa))
            return ms.Status.CONVERGED

    problem = ms.Problem(X, y)
    fit, result = problem.fit(0.1), ms.select(problem, Once())
    yield from (fit, fit.curvature, result, *runs, problem.evaluate(0.1), ms.Parts(problem))
    yield from (ms.Sweep(np.eye(3), fit.weights), ms.ForwardPass(problem.model, fit.weights, X))
    yield ms.compare(ms.resample(problem, 2), {"tuned": "lbfgs"})
    for settings in ({"model": "linear"}, {"model": "linear", "strategy": "subset"}, {"terms": "a"}):
        yield ms.AdaptiveRegressor(**settings).fit(X, y)
        yield ms.AdaptiveClassifier(**settings).fit(X, y > 0)


def exports():
    objects = list(instances())
    yield "modelsel.__version__", bool(ms.__version__)
    for module in (ms, testing):
        for key in module.__all__:
            name, value = f"{module.__name__}.{key}", getattr(module, key)
            is_class = inspect.isclass(value)
            hidden = is_class and issubclass(value, (Exception, enum.Enum, *MADE_BY_THE_CORE))
            line = name if hidden or value is ms.hookimpl else f"{name}{signature(value)}"
            yield line, name in REFERENCE or key in WORDS_IN_CODE
            if is_class:
                yield from members(name, value, objects)


def offers():
    for offer in [*built_in(), *registry.offers()]:
        if offer.owner.package == "modelsel":
            yield f"{offer.kind} {offer.name}{signature(offer.made_by)}", offer.name in WORDS_IN_CODE


def commands():
    program = typer.main.get_command(app)
    for name, command in {"modelsel": program, **program.commands}.items():
        arguments = [each.name for each in command.params if not each.opts[0].startswith("-")]
        yield " ".join(["command", name, *arguments]), name in WORDS_IN_CODE
        for each in command.params:
            for flag in each.opts if each.name not in arguments else ():
                yield f"command {name} {flag}{' (required)' * each.required}", flag in WORDS_IN_CODE


def listing():
    """Give a line for each public name, and whether the docs show it."""
    return dict(sorted([*exports(), *offers(), *commands()]))


@pytest.fixture(scope="module")
def today():
    return listing()


def test_every_listed_line_still_holds(today):
    assert [line for line in LIST.read_text().splitlines() if line not in today] == [], __doc__


def test_all_that_the_docs_show_is_listed(today):
    listed = set(LIST.read_text().splitlines())
    assert [line for line, is_shown in today.items() if is_shown and line not in listed] == [], __doc__


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line, is_shown in listing().items() if is_shown))
