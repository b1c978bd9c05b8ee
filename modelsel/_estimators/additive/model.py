"""A fitted additive model, without anything of how it was found."""

from functools import cached_property

import attrs
import numpy as np
import pandas as pd

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.errors import InputError, suggestion
from modelsel._interfaces.loss import Loss
from modelsel._tables.terms.encoding import TermEncoding, parts_of
from modelsel._tables.terms.kinds import Missing, Random, Term
from modelsel._tables.terms.syntax import parse
from modelsel._tables.terms.values import Values

_MOST_ROWS_FOR_RELEVANCE = 1000
_SWAPS = 6


@attrs.frozen(eq=False, kw_only=True, slots=False)
class AdditiveModel:
    """It predicts as a `Predictor` does, from the values that its encoding reads.

    Attributes:
        weights, mask: Those of `Linear` on the terms' design matrix.
        kappa: One for each penalty of each term in turn.
        edf: The effective degrees of freedom of each term.
        dispersion: In a GLM's sense. Under the squared loss, it is the variance of the noise.
    """

    encoding: TermEncoding
    loss: Loss
    weights: Floats
    mask: Bools
    kappa: Floats
    edf: Floats
    dispersion: float
    is_blend = has_coefficients = False

    @property
    def slopes(self) -> Floats:
        """The weights, with a row for each column of the design matrix and then one for the biases."""
        return self.weights.reshape(self.encoding.width + 1, -1)

    @property
    def n_outputs(self) -> int:
        return int(self.slopes.shape[1])

    def outputs(self, values: Values) -> Floats:
        outputs = np.tile(self.slopes[-1], (values.n_rows, 1))
        for rows, part in parts_of(values):
            for term in self.encoding.terms:
                outputs[rows] += self.encoding.contribution(term, part, self.slopes)
        return outputs

    def predict(self, values: Values) -> Floats:
        return self.loss.mean(self.outputs(values))

    def losses(self, values: Values, targets: Floats) -> Floats:
        return self.loss.value(self.outputs(values), targets)

    def kept(self) -> Bools:
        """For each of the table's columns, whether a term reads it."""
        read = {
            column.name for term in self.encoding.terms if not self.is_pruned(term) for column in term.inputs
        }
        return np.array([name in read for name in self.encoding.names], dtype=bool)

    def reading(self, mask: Bools) -> Bools:
        """The same, if it had this mask in place of its own."""
        return attrs.evolve(self, mask=mask).kept()

    def is_pruned(self, term: Term) -> bool:
        return bool(term.width) and not self.mask.reshape(self.slopes.shape)[self.encoding.blocks[term]].any()

    def relevance(self, values: Values, weights: Floats) -> Floats:
        """Each column's share of the mean squared change in prediction when the terms are averaged over it."""
        rows = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:_MOST_ROWS_FOR_RELEVANCE]
        values, weights = values.take(rows), weights[rows]
        outputs, moves = np.tile(self.slopes[-1], (len(rows), 1)), dict[str, Floats]()
        for term in self.encoding.terms:
            outputs += (added := self.encoding.contribution(term, values, self.slopes))
            for name in (column.name for column in term.inputs):
                moves[name] = (
                    moves.get(name, 0.0) + added - self._averaged(term, name, values, added, weights)
                )
        usual, shares = self.loss.mean(outputs), np.zeros(len(self.encoding.columns))
        for position, name in enumerate(self.encoding.names):
            if name in moves:
                shares[position] = weights @ np.square(self.loss.mean(outputs - moves[name]) - usual).sum(
                    axis=1
                )
        rounding = 1e-28 * weights @ np.square(usual).sum(axis=1)
        return shares / shares.sum() if shares.sum() > rounding else np.zeros_like(shares)

    def variances_of_new_levels(self, values: Values) -> Floats:
        """What random effects that were not seen in training add to each row's variance, before its scale."""
        variances = np.zeros(values.n_rows)
        for term in self.encoding.terms:
            if isinstance(term, Random):
                is_new = values.codes[term.group.name] < 0
                variances[is_new] += self._prior_variance(term) * np.square(term.factors(values)[is_new])
        return variances

    def table(self, scale: float) -> pd.DataFrame:
        """A row for each term. `scale` is that of the weights' covariance."""
        terms = self.encoding.terms
        sds = [
            np.sqrt(scale * self._prior_variance(term)) if isinstance(term, Random) else np.nan
            for term in terms
        ]
        columns = {"edf": self.edf, "kappa": [self._main_kappa[term] for term in terms], "sd": sds}
        return pd.DataFrame(columns, index=pd.Index([term.text for term in terms], dtype=object), dtype=float)

    def term(self, text: str) -> Term:
        """The term of this text. Its spaces may differ, and its options may be left out if only one term then fits."""
        texts = {term.text: term for term in self.encoding.terms}
        if isinstance(text, str) and text.strip() in texts:
            return texts[text.strip()]
        if len(asked := parse(text)) == 1:
            written = {parse(term.text)[0]: term for term in texts.values() if not isinstance(term, Missing)}
            fitting = [term for each, term in written.items() if each.fits(asked[0])]
            if found := written.get(asked[0]) or (fitting[0] if len(fitting) == 1 else None):
                return found
        raise InputError(f"The model has no term {text!r}. {suggestion(text, texts)}")

    def _averaged(self, term: Term, name: str, values: Values, added: Floats, weights: Floats) -> Floats:
        """What the term adds on average as one of its columns takes other rows' values."""
        if len(term.inputs) == 1:
            return np.asarray(np.average(added, axis=0, weights=weights))
        swapped = (values.rolled(name, shift + 1) for shift in range(_SWAPS))
        return np.asarray(
            sum(self.encoding.contribution(term, each, self.slopes) for each in swapped) / _SWAPS
        )

    def _prior_variance(self, term: Random) -> float:
        return 0.0 if self.is_pruned(term) else 1 / (2 * self._main_kappa[term])

    @cached_property
    def _main_kappa(self) -> dict[Term, float]:
        """A smooth's is that of its curvature. For several directions or levels, it is their geometric mean."""
        kappa, found = iter(self.kappa), {}
        for term in self.encoding.terms:
            main = [value for penalty, value in zip(term.penalties(), kappa, strict=False) if penalty.is_main]
            found[term] = float(np.prod(np.power(main, 1 / len(main)))) if main else 0.0
        return found
