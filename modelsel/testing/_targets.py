"""Finding example targets that a loss takes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelsel._interfaces import predictors
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss

Kind = Callable[[Floats], NDArray[Any]]
"""Makes y from a signal of two columns and about unit size."""


def _classes(signal: Floats, count: int) -> NDArray[Any]:
    """Cut the signal into classes by rank, so that no class is rare."""
    return signal[:, 0].argsort().argsort() * count // len(signal)


_NUMBERS: dict[str, Kind] = {
    "values": lambda signal: signal[:, 0],
    "two columns": lambda signal: signal,
    "counts": lambda signal: np.floor(3 + 3 * np.tanh(signal[:, 0])) + (signal[:, 0] == signal[:, 0].max()),
    "shares": lambda signal: 0.5 + 0.4 * np.tanh(signal[:, 0]),
}
_FOLLOW_UP: dict[str, Kind] = {
    "times and events": lambda signal: np.column_stack(
        [np.ceil(np.exp(signal[:, 0])), signal[:, 1] < 1, 0.5 * (signal[:, 1] < -1)]
    )
}
_LABELS: dict[str, Kind] = {
    "two classes": lambda signal: _classes(signal, 2),
    "three classes": lambda signal: _classes(signal, 3),
    "signs": lambda signal: 2 * _classes(signal, 2) - 1,
}
SIGNAL = np.array([[-1.5, 0.4], [0.3, -0.8], [1.1, 1.9], [-0.2, -1.2]])


def kinds(loss: Loss) -> list[Kind]:
    """The kinds of y that `loss` takes."""
    families = [_FOLLOW_UP] if loss.is_survival else [_LABELS] if loss.is_categorical else [_NUMBERS, _LABELS]
    for family in families:
        if taken := [kind for kind in family.values() if takes(loss, kind(SIGNAL.copy()))]:
            return taken
    tried = ", ".join(name for family in families for name in family)
    raise AssertionError(f"{type(loss).__name__}.targets refuses every kind of y that was tried: {tried}.")


def takes(loss: Loss, y: NDArray[Any]) -> bool:
    try:
        loss.targets(y)
    except InputError:
        return False
    except Exception as error:
        raise AssertionError(
            f"{type(loss).__name__}.targets must refuse y = {y.tolist()} by InputError or take it, "
            f"but raised {type(error).__name__}: {error}"
        ) from error
    return True


def centre(loss: Loss, targets: Floats) -> Floats:
    """Give outputs that suit these targets, to try others around."""
    if not loss.predictors:
        return targets
    return predictors.first_guess(loss, targets, np.ones(len(targets))).repeat(len(targets), axis=0)
