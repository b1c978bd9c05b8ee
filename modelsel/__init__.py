"""Model selection by the gradient of the validation error."""

from importlib import import_module as _import_module
from pkgutil import get_data as _get_data

# Each name is imported at its first use, so that predicting does not wait for what only training needs.
_LINES = (_get_data(__name__, "__init__.pyi") or b"").decode().splitlines()
_MODULES = {words[-1]: words[1] for words in map(str.split, _LINES) if words[:1] == ["from"]}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return _import_module("importlib.metadata").version("modelsel")
    if name not in _MODULES:
        raise AttributeError(f"module 'modelsel' has no attribute {name!r}")
    return globals().setdefault(name, getattr(_import_module(_MODULES[name]), name))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
