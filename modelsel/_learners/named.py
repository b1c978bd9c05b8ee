"""The learners for a user who names a model, a regularizer or a strategy."""

import math

import attrs

from modelsel._interfaces import capabilities
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._learners.effects import cross_fitted
from modelsel._learners.inputs import Summary, encoded
from modelsel._learners.learner import Learner
from modelsel._learners.learnt import Learnt
from modelsel._learners.many_targets import fit_apart, targets_apart
from modelsel._learners.rows import TrainingRows
from modelsel._learners.single import Single
from modelsel._models.linear import Linear
from modelsel._models.mlp import MLP
from modelsel._runtime.deadline import share_of_time
from modelsel._search.result import Result
from modelsel._search.settling import under_loss
from modelsel._search.strategy import Strategies

_SHARE_FOR_EFFECTS = 0.3  # of the time
_MOST_NET_WEIGHTS = 400


@attrs.frozen
class NamedModel(Learner):
    model: Model
    regularizer: Regularizer | None
    strategy: Strategies

    @property
    def one_model(self) -> Model:
        return self.model

    def fit(self, rows: TrainingRows) -> Learnt:
        single = self.on(rows)
        has_slopes = single.inputs.effects is None and capabilities.has_coefficients(
            self.model, rows.design.width
        )
        if has_slopes and (apart := targets_apart(single, self.strategy)):
            return attrs.evolve(fit_apart(apart, self.strategy), has_coefficients=True)
        return attrs.evolve(single.fit(self.strategy, has_slopes)[0], has_coefficients=has_slopes)

    def on(self, rows: TrainingRows) -> Single:
        """Give the model the inputs that suit it. Only a linear one can read any number of columns."""
        inputs, summary = rows.shared(encoded), Summary.for_net(rows)
        reads_any_width = self.model.is_linear and not capabilities.depends_on_rows(self.model)
        can_follow = self.regularizer is None or capabilities.follows_encoding(self.regularizer)
        if summary.blocks and can_follow and not reads_any_width:
            with share_of_time(_SHARE_FOR_EFFECTS):
                (linear,) = Single(rows, inputs, Linear()).fit("auto")[0].results
            inputs = cross_fitted(rows, linear, summary)[0]
        return Single(rows, inputs, self.model, self.regularizer)


@attrs.frozen
class LinearOrNet(Learner):
    """The net must win by a standard error, since more of it was fitted to the validation rows."""

    regularizer: Regularizer | None
    strategy: Strategies

    def fit(self, rows: TrainingRows) -> Learnt:
        usable, refusals, net = list[Single](), [], MLP()
        for model in (Linear(), net):
            single = NamedModel(model, self.regularizer, self.strategy).on(rows)
            try:
                problem = single.problem()[0]
                for strategy in single.chain(self.strategy):
                    strategy.check(problem)
            except InputError as error:
                refusals.append(error)
            else:
                usable += [single] * (not usable or problem.n_weights <= _MOST_NET_WEIGHTS)
        if not usable:
            raise refusals[0]
        with share_of_time(1 / len(usable)):
            best = usable[0].fit(self.strategy)[0]
        for single in usable[1:]:
            other, standard_error = single.fit(self.strategy)
            (ours,), (theirs,) = best.results, other.results
            if theirs.validation_error + standard_error < _error_under(theirs.loss, ours, usable[0]):
                best = other
        name = f"a net of {net.hidden[0]} units" if best.members[0].model == net else "a linear model"
        return attrs.evolve(best, notes=[f"model: {name}", *best.notes])


def _error_under(loss: Loss, result: Result, single: Single) -> float:
    """Give a result's validation error under another estimate of the loss, so that it can be compared."""
    if loss is result.loss or math.isnan(result.validation_error):
        return result.validation_error
    before = single._replace(rows=attrs.evolve(single.rows, loss=result.loss)).problem()[0]
    after, kappa = under_loss(before, loss, result.kappa)
    return after.evaluate(kappa, result.mask, result.weights).error
