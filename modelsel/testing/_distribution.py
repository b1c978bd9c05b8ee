"""What a loss must satisfy if it names predictors, has a distribution, or sums over rows that depend on each other."""

from typing import Any

import numpy as np
from scipy.special import expit

from modelsel._interfaces import predictors
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.protocols import declares
from modelsel._interfaces.row_sum import RowSum
from modelsel._linalg.stacks import as_blocks
from modelsel._registry.options import options_of
from modelsel.testing._probe import Probe, show

_CHANCES = expit(np.linspace(-9, 9, 181))[:, None]
_NODES, _MASSES = np.polynomial.legendre.leggauss(6)
_CLOSE, _ROUGH = 1e-4, 0.03  # for a chance, and for a mean over quantiles
_MOST_COUNTS = 100_000


def named_predictors(probe: Probe) -> None:
    loss, targets = probe.part, probe.example["targets"]
    if not (probe.is_first and loss.predictors):
        return
    shape: list[tuple[int, ...]] = [(len(loss.predictors),)]
    probe.numbers(
        "initial_outputs", probe.attempt("initial_outputs", targets, probe.example["shares"]), shape
    )
    if (units := probe.numbers("predictor_units", probe.attempt("predictor_units"), shape)).min() <= 0:
        probe.fail("predictor_units", f"must be above 0, but are {show(units)}.")
    if not isinstance(again := probe.attempt("for_targets", probe.example["y"][::-1]), Loss) or options_of(
        again
    ) != options_of(loss):
        probe.fail("for_targets", f"must keep the settings that it has filled in, but gave {again!r}.")


def density_and_quantiles(probe: Probe) -> None:
    """Check that the density adds up to 1, and between any two quantiles to the difference of their chances."""
    if (distribution := _distribution(probe)) is None:
        return
    ends, method = distribution.ppf(_CHANCES), "target_distribution"
    if predictors.is_discrete(probe.part):
        counts = np.arange(ends.min(), min(ends.max(), ends.min() + _MOST_COUNTS) + 1)[:, None]
        masses, up_to = (
            np.exp(distribution.logpmf(counts)),
            distribution.cdf(np.vstack([counts[0] - 1, counts])),
        )
        is_quantile = (distribution.cdf(ends - 1) < _CHANCES + 1e-9) & (
            distribution.cdf(ends) > _CHANCES - 1e-9
        )
    else:
        halves, up_to = np.diff(ends, axis=0) / 2, distribution.cdf(ends)
        densities = [np.exp(distribution.logpdf(ends[:-1] + halves * (1 + node))) for node in _NODES]
        masses = halves * np.tensordot(_MASSES, np.where(halves > 0, densities, 0), axes=1)
        # The lowest value may have a chance of its own, as 0 has under Tweedie's law.
        is_quantile = (np.abs(up_to - _CHANCES) < _CLOSE) | ((ends == ends[0]) & (up_to > _CHANCES))
    if not is_quantile.all():
        probe.fail(method, "has a ppf that is not the inverse of its cdf.")
    totals = up_to[0] + masses.cumsum(axis=0)
    if not (np.abs(totals - up_to[1:]) < _CLOSE).all():
        probe.fail(
            method, f"has a density that disagrees with its quantiles. It adds up to {show(totals[-1])}."
        )


def distribution_is_that_of_the_loss(probe: Probe) -> None:
    loss, (outputs, targets) = probe.part, (probe.example[name] for name in ("outputs", "targets"))
    if (distribution := _distribution(probe)) is None:
        return
    if np.isfinite(means := distribution.mean()).all():
        probe.equal("target_distribution has a mean that", means, probe.call("mean")[:, 0], "the loss's mean")
    is_possible = not (predictors.is_discrete(loss) and (targets % 1).any())
    if declares(loss, "log_density") and is_possible:
        logs = (distribution.logpmf if predictors.is_discrete(loss) else distribution.logpdf)(targets[:, 0])
        own = probe.attempt("log_density", outputs, targets, np.ones(len(targets)), _dispersion(loss))
        if not np.allclose(own, logs, rtol=_CLOSE, atol=_CLOSE):
            probe.fail("log_density", f"gives {show(own)}, against {show(logs)} from target_distribution.")


def expected_hessian_is_a_mean(probe: Probe) -> None:
    if (
        not (probe.part.predictors and declares(probe.part, "expected_hessian"))
        or (distribution := _distribution(probe)) is None
    ):
        return
    outputs, shares = probe.example["outputs"], np.diff(_CHANCES[:, 0], prepend=0, append=1)
    fine = np.concatenate(
        [
            _CHANCES[:1],
            *(np.linspace(_CHANCES[:-1], _CHANCES[1:], 20, endpoint=False).swapaxes(0, 1)),
            _CHANCES[-1:],
        ]
    )
    shares = np.concatenate([shares[:1], shares[1:-1].repeat(20) / 20, shares[-1:]])
    many = np.tile(outputs, (len(fine), 1)), distribution.ppf(fine).reshape(-1, 1)
    mean = np.tensordot(
        shares, as_blocks(probe.attempt("hessian", *many)).reshape(len(fine), *outputs.shape, -1), axes=1
    )
    claimed = as_blocks(probe.call("expected_hessian"))
    if (np.abs(claimed - mean) > _ROUGH * np.abs(mean).max(axis=(1, 2), keepdims=True)).any():
        probe.fail(
            "expected_hessian", f"gives {show(claimed)}, but the mean of hessian is about {show(mean)}."
        )


def sum_over_rows(probe: Probe) -> None:
    loss, (outputs, targets, shares) = (
        probe.part,
        (probe.example[name] for name in ("outputs", "targets", "shares")),
    )
    if not predictors.is_coupled(loss):
        return
    weights, ways = shares / shares.min(), np.eye(len(shares))

    def at(moved: Floats, masses: Floats = weights) -> RowSum:
        found: RowSum = probe.run(
            "over_rows",
            lambda *given: loss.over_rows(*given[:2])(given[2]),
            targets=targets,
            weights=masses,
            outputs=moved,
        )
        return found

    here, method = at(outputs), "over_rows gives a sum whose"
    if here.values.min() < 0:
        probe.fail(f"{method} values", f"must be 0 or more, but are {show(here.values)}.")
    probe.derivative(
        f"{method} gradient",
        here.gradient[:, 0],
        "it",
        lambda moved: weights @ at(moved).values,
        outputs,
        ways[:, :, None],
    )
    probe.derivative(
        f"{method} values",
        here.values,
        "it in the weights",
        lambda masses: masses @ at(outputs, masses).values,
        weights,
        ways,
    )
    probe.derivative(
        f"{method} hessian_product",
        here.hessian_product(ways.copy()),
        "its gradient",
        lambda moved: at(moved).gradient[:, 0],
        outputs,
        ways[:, :, None],
    )
    probe.equal(
        f"{method} values", at(outputs + 1.5).values, here.values, "outputs that are all higher by 1.5"
    )
    probe.equal(
        "value", probe.call("value"), at(outputs, np.ones(len(weights))).values, "over_rows with weights of 1"
    )


def _distribution(probe: Probe) -> Any:
    loss, outputs = probe.part, probe.example["outputs"]
    is_single = bool(loss.predictors) or outputs.shape[1] == 1
    if not (probe.is_first and is_single and declares(loss, "target_distribution")):
        return None
    return probe.attempt("target_distribution", outputs.copy(), _dispersion(loss))


def _dispersion(loss: Loss) -> float:
    return 1.0 if loss.is_likelihood else 0.7
