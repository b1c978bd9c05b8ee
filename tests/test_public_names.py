"""Programs rely on every line of public_names.txt. Add lines to it, but change or remove none.

To see today's list: `python tests/test_public_names.py`.
"""

import enum
import inspect
from pathlib import Path

import attrs
import typer

import modelsel as ms
from modelsel import testing
from modelsel._cli.app import app
from modelsel._registry.registry import built_in, registry

HERE = Path(__file__).parent


def signature(function):
    found = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in found.parameters.values()]
    return found.replace(parameters=bare, return_annotation=found.empty)


def members(name, cls):
    own = {key for base in cls.__mro__ if base.__module__.startswith("modelsel") for key in vars(base)}
    own |= {field.name for field in attrs.fields(cls)} if attrs.has(cls) else set()
    for key in sorted(own):
        value = getattr(cls, key, None)
        if not key.startswith(("_", "set_")):
            yield f"{name}.{key}{signature(value) if inspect.isfunction(value) else ''}"


def listing():
    made_by_the_core = (ms.Comparison, ms.Curvature, ms.Evaluation, ms.Fit, ms.Result, ms.Run, ms.Step)
    for module in (ms, testing):
        for key in module.__all__:
            name, value = f"{module.__name__}.{key}", getattr(module, key)
            is_class = inspect.isclass(value)
            hidden = is_class and issubclass(value, (Exception, enum.Enum, *made_by_the_core))
            yield name if hidden or value is ms.hookimpl else f"{name}{signature(value)}"
            if is_class:
                yield from members(name, value)
    for offer in [*built_in(), *registry.offers()]:
        if offer.owner.package == "modelsel":
            yield f"{offer.kind} {offer.name}{signature(offer.made_by)}"
    for name, command in typer.main.get_command(app).commands.items():
        yield f"command {name}"
        yield from (f"command {name} {option}" for each in command.params for option in each.opts)


def test_no_public_name_changes_by_accident():
    assert sorted(listing()) == (HERE / "public_names.txt").read_text().splitlines()


def test_the_reference_page_has_every_name():
    page = (HERE.parent / "docs" / "reference.md").read_text(encoding="utf-8")
    names = [*ms.__all__, *testing.__all__, *ms.strategies()]
    assert [name for name in names if f"`{name}" not in page] == []


if __name__ == "__main__":
    print(*sorted(listing()), sep="\n")
