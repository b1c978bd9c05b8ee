"""What a loss must satisfy away from the usual examples: at any residual, on many rows, and in training."""

import numpy as np

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.predictors import is_coupled
from modelsel._interfaces.protocols import declares
from modelsel._linalg.stacks import as_blocks
from modelsel.testing import _loss
from modelsel.testing._probe import Probe
from modelsel.testing._rows import check_row_gradient

_DECADES = np.arange(-4, 6.1, 0.5)
_FARTHEST_UNDER_A_LINK = 120.0  # further out an exponential overflows, or is cut off so that it does not
_MANY_ROWS = 300


@np.errstate(all="ignore")
def near_and_far(probe: Probe) -> None:
    """Check the derivatives on both sides of the targets, since a robust loss has a formula for each stretch."""
    if not probe.is_first or probe.part.predictors:  # there, an output is no distance from a target
        return
    _loss.hessian(probe)
    targets, has_link = probe.example["targets"], capabilities.has_link(probe.part)
    sizes = np.random.default_rng(0).uniform(0.6, 1.1, targets.shape) * (-1) ** np.arange(targets.shape[1])
    for distance in 10**_DECADES:
        for side in (1, -1) if distance <= _FARTHEST_UNDER_A_LINK or not has_link else ():
            moved = probe.at(outputs=targets + side * distance * sizes)
            if _overflows(moved):
                continue
            _loss.value_is_not_negative(moved)
            _differentiate(moved, "gradient", moved.call("gradient"), "value", distance)
            _differentiate(moved, "hessian", as_blocks(moved.call("hessian")), "gradient", distance)


def at_the_target(probe: Probe) -> None:
    """Check that a perfect output gives numbers. A formula that divides by the residual does not."""
    if probe.is_first and not capabilities.has_link(probe.part):
        for method in ("value", "gradient", "hessian"):
            with np.errstate(all="ignore"):
                probe.at(outputs=probe.example["targets"]).call(method)


def many_rows(probe: Probe) -> None:
    """Check that rows in a large array, in either order of memory, get what they get in a small one."""
    if not probe.is_first or is_coupled(probe.part):
        return
    _loss.hessian(probe)
    rows = np.arange(_MANY_ROWS) % len(probe.example["targets"])
    for order in "CF":
        many = {name: np.array(probe.example[name][rows], order=order) for name in ("outputs", "targets")}  # type: ignore[call-overload]
        for method in ("value", "gradient", "hessian", "mean"):
            expected = probe.call(method)[rows]
            found = probe.numbers(method, probe.answer(method, **many), [expected.shape])
            probe.equal(method, found, expected, f"the same rows when they are not among {_MANY_ROWS}")


def expected_hessian_at_the_mean(probe: Probe) -> None:
    """Check the size of `expected_hessian` where it is known: if `hessian` is linear in the targets."""
    loss = probe.part
    if not (probe.is_first and declares(loss, "expected_hessian")) or loss.is_categorical or loss.predictors:
        return
    _loss.expected_hessian(probe)
    outputs = probe.example["outputs"].clip(-2, 2)
    mean = probe.call("mean", outputs=outputs)
    low, middle, high = (
        as_blocks(probe.call("hessian", outputs=outputs, targets=mean * each)) for each in (0.5, 1, 1.5)
    )
    if np.allclose(low + high, 2 * middle) and not np.allclose(low, high):
        expected = as_blocks(probe.call("expected_hessian", outputs=outputs))
        probe.equal(
            "expected_hessian", expected, middle, "hessian at the mean, as that is linear in the targets"
        )


def sample_weight_gradient(probe: Probe) -> None:
    if probe.is_first and not is_coupled(
        probe.part
    ):  # there, training rows weigh in the validation error too
        near_and_far(probe)
        y = np.concatenate([probe.example["y"]] * 6)
        check_row_gradient(probe, np.random.default_rng(0).normal(size=(len(y), 2)), y, loss=probe.part)


def _overflows(probe: Probe) -> bool:
    """Tell whether the loss is truly too large here. It is not if half as far out it is still modest."""
    outputs, targets = probe.example["outputs"], probe.example["targets"]
    with np.errstate(all="ignore"):
        nearer, here = (
            np.abs(probe.answer("value", outputs=each)).max() for each in ((outputs + targets) / 2, outputs)
        )
    return bool(not here < 1e100 and not nearer < 1e20)


def _differentiate(probe: Probe, method: str, claimed: Floats, of: str, distance: float) -> None:
    outputs, unit = probe.example["outputs"], min(max(distance / 100, 1), distance * 100)
    ways = np.eye(outputs.shape[1])
    probe.derivative(
        method, claimed, of, lambda moved: probe.call(of, outputs=moved) / unit, outputs, unit * ways
    )
