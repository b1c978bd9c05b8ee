"""Finding strategies and parts by name, among the plugins that work."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar, cast

from modelsel._interfaces.errors import InputError, PluginError, suggestion
from modelsel._interfaces.extension import kind_of
from modelsel._interfaces.protocols import check_declarations
from modelsel._registry.built_in import BUILT_IN, is_reserved
from modelsel._registry.plugin import Offer, Owner, read_offers

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_Part = TypeVar("_Part")
_MODELSEL = Owner("modelsel", "modelsel")


class Registry:
    """The installed plugins, loaded on first use, and those that were registered by hand."""

    def __init__(self, entry_points: Callable[[], Iterable[EntryPoint]]) -> None:
        self._entry_points = entry_points
        self._plugins: dict[Owner, tuple[object, list[Offer]]] = {}
        self._failures: dict[Owner, str] = {}
        self._loaded = False
        self._lock = threading.RLock()

    def offers(self, kind: str | None = None) -> list[Offer]:
        self._load()
        return [
            offer for _, offers in self._plugins.values() for offer in offers if kind in (None, offer.kind)
        ]

    def failures(self) -> dict[Owner, str]:
        """Say why each broken plugin was left out."""
        self._load()
        return dict(self._failures)

    def register(self, plugin: object) -> None:
        """Add a plugin, replacing one of the same name: a notebook's cell runs many times."""
        self._load()
        if any(plugin is known for owner, (known, _) in self._plugins.items() if owner.package):
            return
        owner = Owner(getattr(plugin, "__name__", type(plugin).__name__))
        try:
            offers = read_offers(plugin, owner)
        except Exception as error:
            raise PluginError(f"Plugin {owner} cannot be registered. {_reason(error)}") from error
        if not hasattr(plugin, "__name__"):  # plain objects of one type are told apart by what they offer
            owner = Owner(f"{owner.name} of {', '.join(offer.name for offer in offers)}")
        self._plugins[owner] = (plugin, offers)

    def make(
        self, kind: str, name: str, options: Mapping[str, object] | None = None, package: str | None = None
    ) -> Any:
        """Make the part of this name. For a saved part, `package` says where it came from."""
        offer, options = self._find(kind, name, package), options or {}
        accepted = offer.options
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
            for option in options.keys() - accepted.keys():
                raise InputError(
                    f"The {kind} {name!r} has no option {option!r}. {suggestion(option, accepted)}"
                )
        try:
            return offer.made_by(**options)
        except (TypeError, ValueError) as error:
            raise InputError(f"The {kind} {name!r} cannot take these options: {error}") from error

    def offer_of(self, part: object) -> Offer | None:
        """Find the offer of a part's class. A built-in one loads no plugin."""
        cls = type(part)
        kind = kind_of(cls) or ""
        for name, path in BUILT_IN.get(kind, {}).items():
            if path == f"{cls.__module__}:{cls.__qualname__}":
                return Offer(kind, name, cls, _MODELSEL)
        return next((offer for offer in self.offers() if offer.made_by is cls), None)

    def name_of(self, part: object) -> str:
        """Give the name under which a part is offered, or else that of its class."""
        offer = self.offer_of(part)
        return offer.name if offer else type(part).__name__

    def _find(self, kind: str, name: str, package: str | None) -> Offer:
        if is_reserved(kind, name) and package in (None, _MODELSEL.package):
            return _built_in_offer(kind, name, _MODELSEL)
        offers = self.offers(kind)
        found = [offer for offer in offers if offer.name == name]
        if len(found) > 1:
            owners = " and ".join(str(offer.owner) for offer in found)
            raise PluginError(
                f"The {kind} {name!r} is offered by the plugins {owners}. Uninstall all but one."
            )
        if not found:
            known = [
                each for each in (*BUILT_IN.get(kind, ()), *(offer.name for offer in offers)) if each != name
            ]
            broken = "".join(f" Plugin {owner} did not load. {why}" for owner, why in self._failures.items())
            raise UnknownName(f"There is no {kind} {name!r}. {suggestion(str(name), known)}{broken}")
        return found[0]

    def _load(self) -> None:
        with self._lock:
            if self._loaded:
                return
            self._loaded = True  # first, since a plugin may look up a name while it is imported
            try:
                for entry in self._entry_points():
                    self._load_one(entry)
            except KeyboardInterrupt:
                self._loaded = False
                raise
        for owner, why in self._failures.items():
            warnings.warn(f"modelsel left out the plugin {owner}. {why}", stacklevel=2)

    def _load_one(self, entry: EntryPoint) -> None:
        owner = Owner(entry.name, entry.dist.name, entry.dist.version) if entry.dist else Owner(entry.name)
        try:
            plugin = entry.load()
            self._plugins[owner] = (plugin, read_offers(plugin, owner))
        except (Exception, SystemExit) as error:
            self._failures[owner] = _reason(error)


class UnknownName(InputError, PluginError):
    """A name that nothing offers. It may be misspelt, or its plugin may be missing."""


def built_in() -> list[Offer]:
    """List the parts that need no plugin, which imports all of them."""
    owner = Owner("modelsel", "modelsel", import_module("importlib.metadata").version("modelsel"))
    return [_built_in_offer(kind, name, owner) for kind, names in BUILT_IN.items() for name in names]


def _built_in_offer(kind: str, name: str, owner: Owner) -> Offer:
    module, cls = BUILT_IN[kind][name].split(":")
    return Offer(kind, name, getattr(import_module(module), cls), owner)


def _installed() -> Iterable[EntryPoint]:
    from importlib.metadata import entry_points  # slow to import, and built-in parts do without it

    from modelsel._registry.hooks import GROUP

    return entry_points(group=GROUP)


def _reason(error: BaseException) -> str:
    return str(error) if isinstance(error, PluginError) else f"It raised {type(error).__name__}: {error}"


registry = Registry(_installed)


def as_part(value: object, base: Callable[..., _Part]) -> _Part:
    """Return `value`, or the part of that name, after checking that it is a `base` whose declarations are sound."""
    kind = kind_of(base)
    assert isinstance(base, type)
    assert kind is not None
    if isinstance(value, str):
        value = registry.make(kind, value)
    if not isinstance(value, base):
        hint = f" Did you mean {value.__name__}()?" if isinstance(value, type) else ""
        raise InputError(f"{kind} must be a {base.__name__} or the name of one, not {value!r}.{hint}")
    check_declarations(value)
    return cast(_Part, value)


def register(module: object) -> None:
    """Add a plugin without packaging it. Its names last as long as the process.

    Parameters
    ----------
    module : object
        A module, or any other object, with functions that are marked `@hookimpl`. Registering it again
        replaces its names, so a notebook's cell can run twice.

    Raises
    ------
    PluginError
        If a hook is misspelt or returns something else than names and classes.
    """
    registry.register(module)
