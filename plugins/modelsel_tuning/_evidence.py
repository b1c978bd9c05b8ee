"""MacKay's evidence framework (1992), which needs no validation rows."""

import math
from functools import partial

import attrs
import numpy as np

import modelsel as ms
from modelsel_tuning import _by_output, _marginal, _options
from modelsel_tuning._ascent import Ascent
from modelsel_tuning._posterior import Posterior
from modelsel_tuning._prior import Prior
from modelsel_tuning._spaces import Floats

_LONGEST_MOVE = math.log(10)
_GAIN_GROWTH = 4.0  # from one round to the next
_STEEPEST = 2.0  # where a kappa swings to and fro, its moves are shortened by up to this factor
_OVERSHOOT = 0.01  # of the log evidence
_WIDEST_RANGE = 1e12  # times the default kappa, either way
_FIRST_NET_STEPS = 10
_NET_STEPS = 2  # between updates: a minimum for a kappa that is about to change is wasted work
_NET_WINDOW = 5  # rounds over which a net's progress is judged
_TRIAL_ROUNDS, _WEAKER = 3, 0.3  # for each restart, and its kappa over the one before
_MARGINAL_TOL = 2e-5  # in all: no estimate is then off by a hundredth of its standard error
_PERFECT_NET = 1e-6  # of a constant model's error
_LOGIT_VARIANCE = 8.0  # stands in for y's variance where the outputs are log odds or log rates


Start = ms.Evaluation | ms.Fit | None


@attrs.frozen(kw_only=True)
class Evidence(ms.SelectionStrategy):
    """Tune on all rows by the Bayesian evidence, which is the marginal likelihood.

    A linear model's kappa follows its exact gradient, and so does that of a model with hyperparameters. Others are
    tuned by MacKay's fixed point.

    Attributes:
        tol: The search has converged when a round changes the log evidence by less than this, per row. By default
            1e-8, 1e-5 with hyperparameters, and 3e-4 for nets. Along a linear model's gradient it is 2e-5 in all.
        max_steps: A limit on the rounds.
        shrink: The spread of a normal prior that pulls the inputs' log kappa toward their mean.
        overdispersed: For a likelihood, whether y may vary more than it says, as most counts do.
        output_variance: The widest prior of a net's last layer, in units of y's variance. A small one
            spreads the work over many units.
        restarts: How many further starts a net gets, each from a weaker penalty. All have a few rounds, and
            the best goes on. Too strong a start can leave a net at the linear solution for good.
        restricted: As for `Problem.marginal_likelihood`. False is maximum likelihood, and True is REML.
        quadrature: Whether the random effects of one grouping are integrated by quadrature, and not by Laplace's
            approximation.
        exact: False gives a linear model the fixed point too. Under a link it is quicker, but it leaves out how the
            Hessian follows the weights. So does `overdispersed`.
    """

    tol: float | None = attrs.field(default=None, validator=attrs.validators.optional(_options.not_negative))
    max_steps: int = attrs.field(default=300, validator=_options.at_least(0))
    shrink: float | None = attrs.field(default=None, validator=_options.positive_or_none)
    overdispersed: bool = False
    output_variance: float = attrs.field(default=2.0, validator=_options.positive)
    restarts: int = attrs.field(default=0, validator=_options.at_least(0))
    restricted: bool | None = attrs.field(default=None, validator=_options.flag_or_none)
    quadrature: bool = attrs.field(default=True, validator=_options.flag)
    exact: bool = attrs.field(default=True, validator=_options.flag)

    def check(self, problem: ms.Problem) -> None:
        problem.require("smooth", by="evidence")
        if not problem.regularizer.is_quadratic:
            raise ms.InputError(f"evidence needs a quadratic regularizer, unlike {problem.regularizer}.")
        if _by_output.applies(problem) or self._climbs(problem):
            return
        if self.restricted is False or problem.regularizer.nonlinear_kappa(problem.layout).any():
            problem.require("marginal_likelihood", by="evidence")
            raise ms.InputError(
                "The fixed point needs a penalty that is linear in kappa, and is always restricted."
            )
        if problem.n_hyperparameters:
            problem.require("laplace_gradient", by="evidence")
        problem.require("inverse_diagonal" if problem.regularizer.is_separable else "dense", by="evidence")

    def search(self, problem: ms.Problem, run: ms.Run) -> ms.Status:
        if _by_output.applies(problem, run):
            return _by_output.by_evidence(problem, run, self.tol, self.max_steps, self.shrink)
        kappa, start = run.kappa, run.start
        if self._climbs(problem):
            tol = _MARGINAL_TOL if self.tol is None else self.tol * problem.n_rows
            climb = _marginal.Climb(
                problem, run, tol, self.max_steps, _marginal.pull_together(problem, self.shrink)
            )
            return climb.run(self.restricted, self.quadrature)
        if self.restarts and problem.layout.has_hidden_units and not problem.n_hyperparameters:
            brief = attrs.evolve(self, max_steps=min(_TRIAL_ROUNDS, self.max_steps))
            trials = (
                brief._rounds(problem, run, kappa * _WEAKER**i, start) for i in range(self.restarts + 1)
            )
            start = min(trials, key=lambda trial: trial[0].score)[2]
            kappa = start.kappa
        step, status = self.iterate(problem, run, kappa, start)
        run.choose(step)
        return status

    def iterate(
        self, problem: ms.Problem, run: ms.Run, kappa: Floats, start: Start
    ) -> tuple[ms.Step, ms.Status]:
        """Record the rounds from `kappa`, and give the one to choose."""
        if problem.n_hyperparameters:
            posterior_of = partial(
                Posterior, problem, Prior(problem, run.mask), overdispersed=self.overdispersed
            )
            ascent = Ascent(problem, run, posterior_of, self.shrink)
            return ascent.climb(kappa, 1e-5 if self.tol is None else self.tol, self.max_steps)
        return self._rounds(problem, run, kappa, start)[:2]

    def _climbs(self, problem: ms.Problem) -> bool:
        is_overdispersed = self.overdispersed and problem.loss.is_likelihood
        return self.exact and not is_overdispersed and _marginal.is_available(problem)

    def _rounds(
        self, problem: ms.Problem, run: ms.Run, kappa: Floats, start: Start
    ) -> tuple[ms.Step, ms.Status, ms.Fit]:
        """Iterate the fixed point. Return the step to choose, the status and the last fit."""
        posterior_of = partial(Posterior, problem, Prior(problem, run.mask), overdispersed=self.overdispersed)
        is_net = problem.layout.has_hidden_units
        first, later, window = (_FIRST_NET_STEPS, _NET_STEPS, _NET_WINDOW) if is_net else (None, 1, 1)
        tol = (3e-4 if is_net else 1e-8) if self.tol is None else self.tol
        fit = problem.fit(
            np.where(kappa > 0, kappa, 1e-6 * problem.default_kappa), run.mask, start, max_steps=first
        )
        update, posterior = Update(problem, self.shrink, self.output_variance), posterior_of(fit)
        steps = [run.record(fit, posterior.score + update.prior(fit.kappa))]
        if not problem.n_kappa:
            return steps[0], ms.Status.CONVERGED, fit
        constant = _constant(problem, fit)
        spread, status = constant.training_error, ms.Status.CONVERGED
        unit = _output_variance(problem, constant) if is_net else 1.0
        # Where nothing is left to explain, the evidence would rise for ever.
        perfect = _PERFECT_NET if is_net and self.tol is None else 1e-18
        while fit.training_error > perfect * spread and spread > 1e-28 * (
            constant.weights @ constant.weights
        ):
            recent = [step.score for step in steps[-window - 1 :]]
            if len(recent) > window and np.ptp(recent) < tol * window * problem.n_rows:
                break
            if len(steps) > self.max_steps:
                status = ms.Status.BUDGET
                break
            fit = problem.fit(update(posterior, unit), run.mask, fit, max_steps=later)
            posterior = posterior_of(fit)
            steps.append(run.record(fit, posterior.score + update.prior(fit.kappa)))
        # The update leaves out how the Hessian follows the weights, so its fixed point is not quite the lowest score.
        is_trusted = steps[-1].score <= steps[0].score or (
            problem.model.is_linear and status is ms.Status.CONVERGED
        )
        return (steps[-1] if is_trusted else min(steps, key=lambda step: step.score)), status, fit


def _constant(problem: ms.Problem, first: ms.Fit) -> ms.Fit:
    """The model that reads no input. A formula that divides by a weight has none, so `first` stands in."""
    try:
        # A linear model's training starts from it.
        return problem.fit(
            first.kappa, ~problem.layout.penalized, max_steps=0 if problem.model.is_linear else None
        )
    except ms.InputError:
        return first


def _output_variance(problem: ms.Problem, constant: ms.Fit) -> float:
    """How much y varies about a constant, on the scale of the outputs."""
    if problem.loss.is_likelihood:
        return _LOGIT_VARIANCE
    biases = ~problem.layout.penalized
    bends = constant.training_hessian.matvec(1.0 * biases)[biases]
    return (
        constant.dispersion / bends.mean() if bends.sum() > 0 else constant.training_error / problem.n_outputs
    )


class Secant:
    """Rescales the fixed point's moves, which shrink slowly where the data say little of a kappa."""

    def __init__(self) -> None:
        self._before: tuple[Floats, Floats, Floats] | None = None
        self._score, self._growth = math.inf, _GAIN_GROWTH

    def __call__(self, logs: Floats, moves: Floats, score: float) -> Floats:
        """Scale each move by what would take it to 0, were it a straight line in its own log kappa."""
        gains = np.ones_like(moves)
        if score > self._score + _OVERSHOOT:  # kappas that stand in for each other have all moved too far
            self._growth **= 0.5
        elif self._before is not None:
            earlier_logs, earlier_moves, earlier_gains = self._before
            steps = logs - earlier_logs
            slopes = np.divide(earlier_moves - moves, steps, out=np.ones_like(moves), where=steps != 0)
            gains = 1 / np.clip(slopes, 1 / (self._growth * earlier_gains), _STEEPEST)
        longer = np.clip(gains * moves, -_LONGEST_MOVE, _LONGEST_MOVE)
        taken = np.divide(longer, moves, out=np.ones_like(moves), where=moves != 0)
        self._before, self._score = (logs, moves, taken.clip(1 / _STEEPEST)), score
        return longer


class Update:
    """One round's change of kappa."""

    def __init__(self, problem: ms.Problem, shrink: float | None, output_variance: float) -> None:
        self._output_variance = output_variance
        self._problem, self._prior_precision = problem, shrink**-2 if shrink else 0.0
        self._extrapolation, layout = Secant(), problem.layout
        on_inputs = _marginal.touching(problem, layout.input >= 0)
        self._pooled = on_inputs if on_inputs.any() else ~on_inputs
        self._last = ~_marginal.touching(problem, layout.layer < layout.layer.max()) & layout.has_hidden_units

    def prior(self, kappa: Floats) -> float:
        logs = self._logs(kappa)[self._pooled]
        return float(self._prior_precision * logs.var() * len(logs) / 2) if logs.size else 0.0

    def __call__(self, posterior: Posterior, unit: float) -> Floats:
        """The next kappa. `unit` is the variance of y on the scale of the outputs."""
        problem, kappa, noise = self._problem, posterior.fit.kappa, posterior.noise
        # At the fixed point, each kappa's penalty in units of the noise equals its gamma.
        sizes, counts = posterior.penalties / noise + 1e-12, posterior.determined + 1e-12
        moves = np.clip(np.log(counts / sizes), -_LONGEST_MOVE, _LONGEST_MOVE)
        if self._prior_precision and self._pooled.sum() > 1:
            moves[self._pooled] = self._shrunk(
                *(each[self._pooled] for each in (self._logs(kappa), sizes, counts))
            )
        if problem.model.is_linear:
            moves = self._extrapolation(np.log(kappa), moves, posterior.score)
        low, high = problem.default_kappa / _WIDEST_RANGE, problem.default_kappa * _WIDEST_RANGE
        # A net's last layer would grow without end while its first shrinks, and the fits would stop converging.
        widest = self._output_variance * unit
        return np.asarray(np.clip(kappa * np.exp(moves), np.where(self._last, noise / widest, low), high))

    def _logs(self, kappa: Floats) -> Floats:
        """Return the logarithm of kappa over its default, which follows the columns' units."""
        return np.log(kappa / self._problem.default_kappa)

    def _shrunk(self, logs: Floats, sizes: Floats, counts: Floats) -> Floats:
        """The moves that balance each kappa's own pull against the prior's, by Newton's method."""
        moves, precision = np.zeros_like(logs), 2 * self._prior_precision
        for _ in range(8):
            curvatures, ends = sizes * np.exp(moves), logs + moves
            slopes = curvatures - counts + precision * (ends - ends.mean())
            # The Hessian is diagonal less a constant, since the mean moves too.
            inverse = 1 / (curvatures + precision)
            step = inverse * (slopes + precision * (inverse @ slopes) / (inverse @ curvatures))
            moves = (moves - step.clip(-1, 1)).clip(-_LONGEST_MOVE, _LONGEST_MOVE)
            if step @ step < 1e-3:  # what is left is of the order of this square
                break
        return moves
