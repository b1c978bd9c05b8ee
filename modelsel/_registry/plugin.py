"""Reading one plugin, in a manager of its own so that its faults touch no other."""

import inspect
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs

from modelsel._interfaces.errors import PluginError, suggestion, warn
from modelsel._interfaces.extension import kind_of
from modelsel._registry.built_in import is_reserved


@attrs.frozen
class Owner:
    """A plugin's name, and the package that it came in, if any."""

    name: str
    package: str = ""
    version: str = ""

    def __str__(self) -> str:
        return f"{self.name!r} ({self.package} {self.version})" if self.package else repr(self.name)


@attrs.frozen
class Offer:
    """One name that a plugin offers."""

    kind: str
    name: str
    made_by: type[Any]
    owner: Owner

    @cached_property
    def options(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.made_by).parameters

    @property
    def description(self) -> str:
        return (self.made_by.__doc__ or "").strip().partition("\n")[0]


def read_offers(plugin: object, owner: Owner) -> list[Offer]:
    """List what `plugin` offers. Raise `PluginError`, or whatever its hooks raise, if it is faulty."""
    import pluggy  # slow to import, and built-in parts do without it

    from modelsel._registry import hooks

    manager = pluggy.PluginManager(hooks.GROUP)
    manager.add_hookspecs(hooks.Specifications)
    manager.register(plugin, owner.name)
    known = [hook for hook, _ in hooks.KINDS.values()]
    implemented = [caller.name for caller in manager.get_hookcallers(plugin) or ()]
    for hook in implemented:
        if hook not in known:
            raise PluginError(f"{hook!r} is not a hook. {suggestion(hook, known)}")
    for hook in known:
        if hasattr(plugin, hook) and hook not in implemented:
            raise PluginError(f"{hook} lacks the decorator @modelsel.hookimpl.")
    offers = [
        Offer(kind, name, made_by, owner)
        for kind, (hook, base) in hooks.KINDS.items()
        for answer in getattr(manager.hook, hook)()
        for name, made_by in _checked(answer, kind, hook, base).items()
    ]
    if not offers:
        raise PluginError(f"It offers nothing. It needs a hook that returns a name: {', '.join(known)}.")
    return offers


def _checked(answer: object, kind: str, hook: str, base: str) -> Mapping[str, type[Any]]:
    if not isinstance(answer, Mapping):
        raise PluginError(f"{hook} must return a dict from names to classes, not {answer!r}.")
    for name, made_by in answer.items():
        if not (isinstance(name, str) and kind_of(made_by) == kind):
            raise PluginError(f"{hook} must map names to subclasses of {base}, not {name!r} to {made_by!r}.")
        if missing := sorted(getattr(made_by, "__abstractmethods__", ())):
            raise PluginError(f"Its {kind} {name!r} lacks the methods {', '.join(missing)}.")
        if is_reserved(kind, name):
            warn(
                f"The name {name!r} means modelsel's own {kind}. To use {made_by.__name__}, pass an instance."
            )
    return answer
