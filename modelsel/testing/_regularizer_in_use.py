"""What a regularizer must satisfy away from the usual examples: wherever a search takes the weights and kappa."""

import numpy as np

from modelsel._interfaces.layout import by_output
from modelsel._interfaces.protocols import declares
from modelsel.testing import _regularizer
from modelsel.testing._probe import Probe

_WEIGHTS = (0.003, 0.3, 3.0, 30.0, 300.0)  # factors on the example's
_KAPPA = (0.01, 100.0)
_LARGEST_VALUE = 1e12


def other_sizes(probe: Probe) -> None:
    if not probe.is_first:
        return
    weights, kappa = probe.example["weights"], probe.example["kappa"]
    others = [probe.at(weights=each * weights) for each in _WEIGHTS]
    others += [other for each in _KAPPA if _is_moderate(other := probe.at(kappa=each * kappa))]
    for other in [probe, *others]:
        _regularizer.value_is_not_negative(other)
        _regularizer.hessian(other)
        _regularizer.mixed_product(other)


def at_zero(probe: Probe) -> None:
    """Check that all is finite at weights of 0, where a linear model starts and a pruned weight stays."""
    if probe.is_first:
        weights = probe.example["weights"]
        for zeros in (0 * weights, weights * (np.arange(len(weights)) > 0)):
            for method in ("value", "gradient", "hessian_product", "mixed_product"):
                with np.errstate(all="ignore"):
                    probe.at(weights=zeros).call(method)


def per_output(probe: Probe) -> None:
    if not declares(probe.part, "per_output"):
        return
    single, count = by_output(probe.example["layout"])
    weights, kappa = (probe.example[name].reshape(-1, count).T for name in ("weights", "kappa"))
    alone = sum(
        probe.attempt("value", *own, single) for own in zip(weights.copy(), kappa.copy(), strict=True)
    )
    probe.equal("per_output is True, but value", probe.call("value"), alone, "the sum over the outputs alone")


def _is_moderate(probe: Probe) -> bool:
    """Tell whether the penalty stays within reason, as it need not where a kappa is an exponent."""
    with np.errstate(all="ignore"):
        return bool(probe.answer("value") <= _LARGEST_VALUE)
