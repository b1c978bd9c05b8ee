"""Sending work to processes that have not registered the caller's plugins."""

import pickle
import sys
from collections.abc import Callable
from typing import Generic, TypeVar

import cloudpickle

from modelsel._registry.registry import registry

_Contents = TypeVar("_Contents")


class ByValue(Generic[_Contents]):
    """A wrapper whose pickle includes the code of the plugins that were registered by hand."""

    def __init__(self, contents: _Contents) -> None:
        self.contents = contents

    def __reduce__(self) -> tuple[Callable[[bytes], object], tuple[bytes]]:
        names = {offer.made_by.__module__ for offer in registry.offers() if not offer.owner.package}
        names -= cloudpickle.list_registry_pickle_by_value()
        # A copy of one of our own classes would no longer be recognized as that class.
        modules = [
            sys.modules[name] for name in names & sys.modules.keys() if not name.startswith("modelsel.")
        ]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return _opened, (cloudpickle.dumps(self.contents),)
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


def _opened(packed: bytes) -> ByValue[object]:
    return ByValue(pickle.loads(packed))
