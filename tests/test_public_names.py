"""Programs rely on every line of public_names.txt. Add lines to it, but change or remove none.

A listed call may gain optional arguments. To hold those too, add its new line beside the old one.
To see today's list: `python tests/test_public_names.py`.
"""

import ast
import enum
import inspect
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

LISTED = (Path(__file__).parent / "public_names.txt").read_text().splitlines()
MADE_BY_THE_CORE = (ms.Comparison, ms.Curvature, ms.Evaluation, ms.Fit, ms.Result, ms.Run, ms.Step)


def signature(function):
    found = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in found.parameters.values()]
    return found.replace(parameters=bare, return_annotation=found.empty)


def members(name, cls):
    own = {key for base in cls.__mro__ if base.__module__.startswith("modelsel") for key in vars(base)}
    own |= {field.name for field in attrs.fields(cls)} if attrs.has(cls) else set()
    for key in own:
        value = getattr(cls, key, None)
        is_scikit_learns = key.startswith("set_") and key.endswith("_request")
        if not (key.startswith("_") or is_scikit_learns):
            yield f"{name}.{key}{signature(value) if inspect.isfunction(value) else ''}"


def exports():
    yield from (f"modelsel.{key}" for key in dir(ms) if key not in ms.__all__ and hasattr(ms, key))
    for module in (ms, testing):
        for key in module.__all__:
            name, value = f"{module.__name__}.{key}", getattr(module, key)
            is_class = inspect.isclass(value)
            hidden = is_class and issubclass(value, (Exception, enum.Enum, *MADE_BY_THE_CORE))
            yield name if hidden or value is ms.hookimpl else f"{name}{signature(value)}"
            if is_class:
                yield from members(name, value)


def instances():
    """One of each public class, as a user gets it. Only an instance shows what `__init__` and `fit` set."""
    rng, runs = np.random.default_rng(0), []
    X, y = rng.normal(size=(20, 2)), rng.normal(size=20)

    class Once(ms.SelectionStrategy):
        def search(self, problem, run):
            runs.append(run)
            run.record(problem.evaluate(run.kappa))
            return ms.Status.CONVERGED

    problem, frame = ms.Problem(X, y), pd.DataFrame(X, columns=["a", "b"])
    fit, result = problem.fit(0.1), ms.select(problem, Once())
    yield from (problem, problem.layout, fit, fit.curvature, result, *result.history, *runs)
    yield from (problem.evaluate(0.1), ms.Problem(X, y, validation="loo").evaluate(0.1))
    yield from (
        ms.Linear(),
        ms.MLP(),
        ms.Kernel(),
        ms.WeightDecay(),
        ms.Lasso(),
        ms.ElasticNet(),
        ms.GroupLasso(),
        ms.Quadratic([np.eye(2)]),
        ms.Holdout(),
    )
    yield from (ms.Tweedie(), ms.NegativeBinomial(), ms.Quantile())
    yield from (ms.Parts(problem), ms.Sweep(np.eye(3), fit.weights))
    yield ms.ForwardPass(problem.model, fit.weights, X)
    yield ms.TrainingRows(
        X=X, y=y, targets=y[:, None], weights=np.ones(20), groups=None, loss=problem.loss, folds=[], seed=0
    )
    yield ms.compare(ms.resample(problem, 2), {"tuned": "lbfgs"})
    yield ms.AdaptiveRegressor(ms.Linear()).fit(frame, y)
    yield ms.AdaptiveClassifier(ms.Linear()).fit(frame, y > 0)
    yield ms.AdaptiveRegressor(ms.Linear(), strategy="subset").fit(frame, y)
    yield ms.AdaptiveClassifier(ms.Linear(), strategy="subset").fit(frame, y > 0)
    yield ms.AdaptiveRegressor(terms="a").fit(frame, y)
    yield ms.AdaptiveClassifier(terms="a").fit(frame, y > 0)


def attributes():
    for instance in instances():
        keys = getattr(instance, "__dict__", ())
        yield from (f"modelsel.{type(instance).__name__}.{key}" for key in keys if not key.startswith("_"))


def offers():
    for offer in [*built_in(), *registry.offers()]:
        if offer.owner.package == "modelsel":
            yield f"{offer.kind} {offer.name}{signature(offer.made_by)}"


def usage(command):
    """A command as a call, so that its arguments keep their order and no option becomes required."""
    arguments, options = [], []
    for each in command.params:
        name = each.opts[0].lstrip("-").replace("-", "_")
        text = name if each.required else f"{name}=..."
        (options if each.opts[0].startswith("-") else arguments).append(text)
    return ", ".join([*arguments, "*", *options] if options else arguments)


def commands():
    program = typer.main.get_command(app)
    yield from (f"option {option}" for each in program.params for option in each.opts)
    for name, command in program.commands.items():
        yield f"command {name}"
        yield from (f"command {name} {option}" for each in command.params for option in each.opts)
        yield f"usage {name}({usage(command)})"


def listing():
    return sorted({*exports(), *attributes(), *offers(), *commands()})


def name_of(line):
    return line.partition("(")[0]


def parameters(line):
    """The parameters that go by position and the others, each as its kind, its name and any default."""
    found = ast.parse(f"def _{line.removeprefix(name_of(line))}: ...").body[0].args
    places = [("/", each) for each in found.posonlyargs] + [("", each) for each in found.args]
    defaults = [None] * (len(places) - len(found.defaults)) + found.defaults
    keywords = [("*", each) for each in found.kwonlyargs]

    def described(pairs, values):
        both = zip(pairs, values, strict=True)
        return [(kind, each.arg, value and ast.unparse(value)) for (kind, each), value in both]

    by_position, by_keyword = described(places, defaults), described(keywords, found.kw_defaults)
    # These take any number of values, so they are optional, and their names do not matter.
    by_position += [("*args", "", "()")] if found.vararg else []
    by_keyword += [("**options", "", "{}")] if found.kwarg else []
    return by_position, set(by_keyword)


def still_holds(old, new):
    """Whether `new` is `old`, but for optional arguments that come last or are keyword-only."""
    if name_of(old) != name_of(new) or "(" not in old or "(" not in new:
        return old == new
    (old_places, old_keywords), (places, keywords) = parameters(old), parameters(new)
    if places[: len(old_places)] != old_places or not old_keywords <= keywords:
        return False
    return all(default is not None for *_, default in [*places[len(old_places) :], *keywords - old_keywords])


def broken(listed, today):
    return [old for old in listed if not any(still_holds(old, new) for new in today)]


def unlisted(listed, today):
    names = set(map(name_of, listed))
    return [line for line in today if name_of(line) not in names]


@pytest.fixture(scope="module")
def today():
    return listing()


def test_every_listed_line_still_holds(today):
    now = {name_of(line): line for line in today}
    changes = [f"was {line}\n is {now.get(name_of(line), 'gone')}" for line in broken(LISTED, today)]
    assert not changes, "\n".join(["Programs rely on these. Put them back as they were:", *changes])


def test_every_public_name_is_listed(today):
    new = unlisted(LISTED, today)
    advice = "Make these private, or add these lines to tests/public_names.txt in sorted order:"
    assert not new, "\n".join([advice, *new])


def test_the_list_is_sorted_and_has_no_line_twice():
    assert sorted(set(LISTED)) == LISTED


def test_every_class_that_can_have_an_instance_has_one_here():
    classes = {value for key in ms.__all__ if inspect.isclass(value := getattr(ms, key))}
    plain = {
        cls for cls in classes if not (inspect.isabstract(cls) or issubclass(cls, Exception | enum.Enum))
    }
    assert plain == set(map(type, instances()))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("A.b", "A.b"),
        ("f(a, b=1)", "f(a, b=1)"),
        ("f()", "f(a=None)"),
        ("f(a, b=1)", "f(a, b=1, c=(2, 3))"),
        ("f(a, b=1)", "f(a, b=1, *, c='(')"),
        ("f(a, *, b=1, c=2)", "f(a, *, b=1, d=3, c=2)"),
        ("f(a, *, b=1)", "f(a, c=2, *, b=1)"),
        ("f(a, /, **options)", "f(a, /, *, b=1, **rest)"),
        ("strategy one-se(*, a)", "strategy one-se(*, a, **options)"),
    ],
)
def test_a_change_that_is_allowed(old, new):
    assert broken([old], [new]) == unlisted([old], [new]) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("A.weight", "A.weights", id="a longer name"),
        pytest.param("f(a)", "g(a)", id="a renamed function"),
        pytest.param("A.b", "A.b(self)", id="an attribute becomes a method"),
        pytest.param("A.b(self)", "A.b", id="a method becomes an attribute"),
        pytest.param("f(a, b=1)", "f(a, c=1)", id="renamed"),
        pytest.param("f(a, b=1)", "f(a)", id="removed"),
        pytest.param("f(*, a=1, b=2)", "f(*, a=1)", id="a removed keyword"),
        pytest.param("f(a, **options)", "f(a)", id="removed options"),
        pytest.param("f(a=1, b=1)", "f(b=1, a=1)", id="reordered"),
        pytest.param("f(a, b=1)", "f(a, c=2, b=1)", id="inserted"),
        pytest.param("f(a, *rest)", "f(a, b=1, *rest)", id="inserted before the rest"),
        pytest.param("f(a)", "f(a, b)", id="new and required"),
        pytest.param("f(a)", "f(a, *, b)", id="a new required keyword"),
        pytest.param("f(a=None)", "f(a)", id="now required"),
        pytest.param("f(a=1)", "f(a=10)", id="another default"),
        pytest.param("f(*, a=0)", "f(*, a=False)", id="another default of a keyword"),
        pytest.param("f(a=1)", "f(*, a=1)", id="now keyword-only"),
        pytest.param("f(a)", "f(a, /)", id="now positional-only"),
    ],
)
def test_a_change_that_is_refused(old, new):
    assert broken([old], [new]) == [old]


def test_a_new_name_must_be_listed_even_if_an_old_one_starts_like_it():
    assert unlisted(["A.fit(self)"], ["A.fit(self)", "A.fits", "A.f(self)"]) == ["A.fits", "A.f(self)"]


if __name__ == "__main__":
    print(*listing(), sep="\n")
