"""Finding strategies and parts by name, among the plugins that work."""

import threading
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib import metadata
from typing import Any, TypeVar, cast

from modelsel._interfaces.errors import InputError, PluginError, suggestion
from modelsel._interfaces.extension import kind_of
from modelsel._registry.built_in import BUILT_IN, is_reserved
from modelsel._registry.hooks import GROUP
from modelsel._registry.plugin import Offer, Owner, read_offers

_Part = TypeVar("_Part")


class Registry:
    """The installed plugins, loaded on first use, and those that were registered by hand."""

    def __init__(self, entry_points: Callable[[], Iterable[metadata.EntryPoint]]) -> None:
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
        """Why each broken plugin was left out."""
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
        """`package` is that of a saved part. It decides between a built-in part and a plugin's of the same name."""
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
        """The offer of a part's class. A built-in one loads no plugin."""
        for offers in (built_in, self.offers):
            if found := next((offer for offer in offers() if offer.made_by is type(part)), None):
                return found
        return None

    def name_of(self, part: object) -> str:
        """The name under which a part is offered, or else its class's."""
        offer = self.offer_of(part)
        return offer.name if offer else type(part).__name__

    def _find(self, kind: str, name: str, package: str | None) -> Offer:
        own = {offer.name: offer for offer in built_in() if offer.kind == kind}
        if name in own and (is_reserved(kind, name) or package == own[name].owner.package):
            return own[name]
        offers = self.offers(kind)
        found = [offer for offer in offers if offer.name == name]
        if len(found) > 1:
            owners = " and ".join(str(offer.owner) for offer in found)
            raise PluginError(
                f"The {kind} {name!r} is offered by the plugins {owners}. Uninstall all but one."
            )
        if not found and name in own:
            if package is None:
                return own[name]
            raise UnknownName(f"The built-in {kind} {name!r} is another one.")
        if not found:
            known = dict.fromkeys([*own, *(offer.name for offer in offers)])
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

    def _load_one(self, entry: metadata.EntryPoint) -> None:
        owner = Owner(entry.name, entry.dist.name, entry.dist.version) if entry.dist else Owner(entry.name)
        try:
            plugin = entry.load()
            self._plugins[owner] = (plugin, read_offers(plugin, owner))
        except (Exception, SystemExit) as error:
            self._failures[owner] = _reason(error)


class UnknownName(InputError, PluginError):
    """A name that nothing offers. It may be misspelt, or its plugin may be missing."""


@cache
def built_in() -> list[Offer]:
    """The parts that need no plugin."""
    owner = Owner("modelsel", "modelsel", metadata.version("modelsel"))
    return [Offer(kind, *named, owner) for kind, parts in BUILT_IN.items() for named in parts.items()]


def _reason(error: BaseException) -> str:
    return str(error) if isinstance(error, PluginError) else f"It raised {type(error).__name__}: {error}"


registry = Registry(lambda: metadata.entry_points(group=GROUP))


def as_part(value: object, base: Callable[..., _Part]) -> _Part:
    """`value`, or the part of that name, as an instance of `base`. A reserved name loads no plugin."""
    kind = kind_of(base)
    assert isinstance(base, type)
    assert kind is not None
    if isinstance(value, str):
        value = BUILT_IN[kind][value]() if is_reserved(kind, value) else registry.make(kind, value)
    if not isinstance(value, base):
        hint = f" Did you mean {value.__name__}()?" if isinstance(value, type) else ""
        raise InputError(f"{kind} must be a {base.__name__} or the name of one, not {value!r}.{hint}")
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
