"""Models, regularizers and losses by name."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from modelsel._interfaces.errors import InputError
from modelsel._parts.linear import Linear
from modelsel._parts.losses import Logistic, Poisson, Softmax, Squared
from modelsel._parts.mlp import MLP
from modelsel._parts.regularizers import WeightDecay

_Part = TypeVar("_Part")

BUILT_IN: dict[str, dict[str, type[Any]]] = {
    "model": {"linear": Linear, "mlp": MLP},
    "regularizer": {"weight-decay": WeightDecay},
    "loss": {"squared": Squared, "logistic": Logistic, "softmax": Softmax, "poisson": Poisson},
}

from_plugins: Callable[[str, str], object]
"""Makes the part of a kind and name. The registry, a layer above, puts itself here when it is imported."""


def as_part(value: object, kind: str, base: Callable[..., _Part]) -> _Part:
    """`value` as an instance of `base`. A built-in name loads no plugin."""
    assert isinstance(base, type)
    if isinstance(value, str):
        built_in = BUILT_IN.get(kind, {})
        value = built_in[value]() if value in built_in else from_plugins(kind, value)  # noqa: F821
    if not isinstance(value, base):
        hint = f" Did you mean {value.__name__}()?" if isinstance(value, type) else ""
        raise InputError(f"{kind} must be a {base.__name__} or the name of one, not {value!r}.{hint}")
    return cast(_Part, value)
