"""The standard deviations and correlations of a mixed model, with their intervals."""

import math
from collections.abc import Iterator
from typing import Literal

import attrs
import numpy as np
from scipy.special import chdtri, ndtri

from modelsel._design.terms.random import Autoregression, Correlated, Grouped
from modelsel._inference.freedom import MOST_BIAS
from modelsel._inference.terms.posterior import Posterior
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.predictors import units

_STEP = 1e-5
_FAINT = 0.5  # of a weight that the data determine
_SINGULAR = 0.02  # as a standard deviation, in standard errors of one level's effect
_NO_NOISE = 1e-3  # of a series' variance
_SPARE_FREEDOM, _REST_FREEDOM = 10, 60


@attrs.frozen
class Variance:
    """A variance, which is shown as its root if it is an "sd", or a correlation.

    Attributes:
        error: Its standard error. A correlation's is that of its artanh.
        count: The degrees of freedom of a variance together with the noise that hides it.
        bias: What the restricted likelihood would add to a variance.
        is_rest: Whether it is what a series leaves of the noise. Its interval is then the mirror image of that one's.
    """

    name: str
    kind: Literal["sd", "cor", "dispersion"]
    estimate: float
    error: float = math.nan
    count: float = math.inf
    bias: float = 0.0
    is_rest: bool = False

    @classmethod
    def of_noise(cls, loss: Loss, dispersion: float) -> list["Variance"]:
        """Give the one that a loss leaves open, if any."""
        if capabilities.is_squared_error(loss):
            return [cls("sd(residual)", "sd", dispersion)]
        return [] if loss.is_likelihood else [cls("dispersion", "dispersion", dispersion)]

    def row(self, level: float) -> tuple[float, ...]:
        """Give the estimate and its interval.

        Together with the noise in a level's effect, a variance follows a chi-squared law. So it can reach 0.
        """
        if self.kind == "cor":
            reach = ndtri((1 + level) / 2) * self.error * np.array([-1, 1])
            return self.estimate, *np.tanh(np.arctanh(np.clip(self.estimate, -1 + 1e-15, 1 - 1e-15)) + reach)
        total = max(self.error * math.sqrt(self.count / 2), self.estimate) if self.error > 0 else math.nan
        count = 2 * (total / self.error) ** 2 if self.error > 0 else math.nan
        rest = 1 - np.clip(self.bias / total, 0, MOST_BIAS)
        ends = (
            self.estimate
            - total
            + total * count / chdtri(max(rest * count, 1), (1 + level * np.array([-1, 1])) / 2)
        )
        ends = 2 * self.estimate - ends[::-1] if self.is_rest else ends
        values = np.array(
            [self.estimate, np.clip(ends[0], 0, self.estimate) if self.estimate else 0, ends[1]]
        )
        return tuple(np.sqrt(values) if self.kind == "sd" else values)


def variances_of(posterior: Posterior) -> Iterator[tuple[Grouped | None, Variance]]:
    """Give each with its term. The noise has none."""
    point, terms, scale = posterior.point, posterior.terms, posterior.scale
    kappa, mask, task = point.position.kappa, point.criterion.mask, point.task
    (in_kappa, in_scale), of_series = posterior.directions, 0.0
    nearby = [
        [each.value for _, each in terms.components(kappa * np.exp(_STEP * way), mask)] for way in in_kappa.T
    ]
    for (term, (name, value, between)), moved in zip(
        terms.components(kappa, mask), np.transpose(nearby), strict=True
    ):
        square = float(units(task.loss)[terms.output_of(term)]) ** 2
        changes = (moved - value) / _STEP
        if not posterior.is_tuned:
            yield term, Variance(name, "cor" if between else "sd", value * (1 if between else scale * square))
        elif between:
            error = (
                math.inf
                if is_singular(posterior, term)
                else np.linalg.norm(changes) / max(1 - value**2, 1e-15)
            )
            yield term, Variance(name, "cor", value, float(error))
        else:
            of_series += (
                scale * value * (isinstance(term, Autoregression) and not is_singular(posterior, term))
            )
            yield (
                term,
                _of_groups(
                    posterior,
                    term,
                    name,
                    square * scale * value,
                    square * scale * (changes + value * in_scale),
                ),
            )
    is_gaussian = capabilities.is_squared_error(task.loss)
    for noise in Variance.of_noise(task.loss, scale * task.data.total_weight / (1 + is_gaussian)):
        error, count = noise.estimate * float(np.linalg.norm(in_scale)), max(posterior.residual_df, 1)
        if (
            is_gaussian and of_series
        ):  # near 0 the likelihood is flat in the noise's log, but the information is not
            error = min(
                max(error, noise.estimate * posterior.error_of_log_scale), (noise.estimate + of_series) / 2
            )
            count = min(count, 2 * (noise.estimate / error) ** 2 + _REST_FREEDOM)
            yield None, attrs.evolve(noise, error=error, count=count, is_rest=True)
        else:
            yield (
                None,
                attrs.evolve(
                    noise, error=error, count=count, bias=_bias(posterior, noise.estimate * in_scale)
                ),
            )


def _of_groups(posterior: Posterior, term: Grouped, name: str, value: float, changes: Floats) -> Variance:
    """`changes` are those of the variance along the posterior's directions."""
    point, at = posterior.point, posterior.terms.kappa_of[term]
    count: float = term.n_effects - point.criterion.restricted
    error, bias, own = (
        float(np.linalg.norm(changes)),
        _bias(posterior, changes),
        point.criterion.tuned.searchsorted(at.start),
    )
    if point.criterion.is_strength[own] and (determined := point.determined[own]) < _FAINT:
        # Its log then has next to no curvature, so this is the error of the variance itself.
        error = value / math.sqrt(point.information[own, own])
        left = point.determined_weights[posterior.owners == posterior.terms.terms.index(term)].sum() / max(
            determined, 1e-300
        )
        bias = 0.0 if point.criterion.restricted else (1 - left) * error * math.sqrt(count / 2)
        value *= not posterior.has_vanished[at].all()
    elif isinstance(term, Autoregression) or not capabilities.is_squared_error(point.task.loss):
        count = min(
            count, 2 * (value / (error or 1)) ** 2 + _SPARE_FREEDOM
        )  # the error grows faster with the variance
    if posterior.hidden_noise:  # it may have passed for the groups' own variance, in part or whole
        share = point.determined_weights[posterior.owners == posterior.terms.terms.index(term)].mean()
        error += (
            min(posterior.hidden_noise * (1 / max(share, _FAINT) - 1), 0.5)
            * value
            * math.sqrt(2 / count + 0.05)
        )
    return Variance(name, "sd", value, error, count, bias)


def _bias(posterior: Posterior, changes: Floats) -> float:
    return float(changes @ posterior.freedom.shifts) if posterior.freedom else 0.0


def is_singular(posterior: Posterior, term: Grouped) -> bool:
    """Tell whether some combination of a term's effects does not vary at all."""
    at = posterior.terms.kappa_of[term]
    logs = np.log(posterior.point.position.kappa[at])
    if isinstance(term, Correlated):
        return bool(np.linalg.svd(term.structure.root(logs), compute_uv=False)[-1] < _SINGULAR)
    return bool(
        abs(logs[0]) < _SINGULAR if isinstance(term, Autoregression) else posterior.has_vanished[at].all()
    )


def on_singular_fits(posterior: Posterior, variances: list[tuple[Grouped | None, Variance]]) -> Iterator[str]:
    for term in dict.fromkeys(term for term, _ in variances if term):
        if is_singular(posterior, term) and isinstance(term, Correlated):
            yield (
                f"The covariance of {term.text} is singular: one effect follows from the others, or does not vary. "
                "The fit is valid, but the rows support only a simpler term."
            )
        elif is_singular(posterior, term):
            yield f"The fit is singular: {term.text} has a variance of 0, since the noise explains its differences."
        elif isinstance(term, Autoregression) and variances[-1][0] is None:
            own = next(each for owner, each in variances if owner is term)
            if variances[-1][1].kind == "sd" and variances[-1][1].estimate < _NO_NOISE * own.estimate:
                yield f"{term.text} takes up all the noise, so the residual's standard deviation is near 0."
