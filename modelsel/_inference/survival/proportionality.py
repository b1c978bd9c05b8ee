"""The test of proportional hazards: the score test that an effect grows with time (Grambsch and Therneau, 1994)."""

from collections.abc import Iterator

import attrs
import numpy as np
import pandas as pd
from scipy.special import chdtrc

from modelsel._design.terms.design import Terms
from modelsel._inference.relevance import moves_of
from modelsel._inference.survival.kaplan_meier import KaplanMeier
from modelsel._interfaces.arrays import Floats, Matrix, issparse
from modelsel._interfaces.errors import listed
from modelsel._losses.risk_sets import PartialLikelihood, RiskSets
from modelsel._prediction.predictor import Predictor

MOST_ROWS, MOST_ROWS_OF_A_BLEND = 20_000, 3000
_MOST_COLUMNS, _MOST_INPUTS = 200, 10
_FALSE_ALARMS = 0.01
_ALL = "(all)"


@attrs.frozen(eq=False)
class Proportionality:
    """For each term or input, and then for all together, a chi-squared statistic with its degrees of freedom."""

    names: tuple[str, ...]
    statistics: Floats
    counts: Floats

    @classmethod
    def of(
        cls, predictor: Predictor, values: Matrix, targets: Floats, weights: Floats, relevance: Floats
    ) -> "Proportionality | None":
        """Time counts in the share of the rows that have had their event."""
        parts = dict(_tested(predictor, values, relevance))
        if not parts or not targets[:, 1].any():
            return None
        X, sets = np.hstack(list(parts.values())), RiskSets(targets, weights)
        X = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-300)
        clock = 1 - KaplanMeier.of(targets, np.ones(len(targets))).before(sets.times)
        clock -= clock[sets.event_slots].mean()
        sums = [
            PartialLikelihood(sets, outputs, clock**power)
            for outputs in [predictor.predict(values)]
            for power in range(3)
        ]
        plain, across, timed = (X.T @ each.hessian_product(X) for each in sums)
        follows = across @ np.linalg.pinv(plain, 1e-10, hermitian=True)
        scores = X.T @ sums[1].gradient[:, 0] - follows @ (X.T @ sums[0].gradient[:, 0])
        information, floor = timed - follows @ across, 1e-9 * abs(plain.trace()) / len(plain)
        owners, tests = np.arange(len(parts)).repeat([each.shape[1] for each in parts.values()]), []
        for own in [*(owners == number for number in range(len(parts))), owners >= 0]:
            sizes, turns = np.linalg.eigh(information[np.ix_(own, own)])
            has = sizes > floor
            tests.append((np.sum(np.square(scores[own] @ turns[:, has]) / sizes[has]), has.sum()))
        return cls((*parts, _ALL), *np.array(tests, dtype=np.float64).T)

    def table(self) -> pd.DataFrame:
        p_values = np.where(self.counts > 0, chdtrc(self.counts.clip(1), self.statistics), np.nan)
        columns = {"statistic": self.statistics, "df": self.counts.astype(int), "p_value": p_values}
        return pd.DataFrame(columns, pd.Index(self.names, dtype=object))

    def notes(self) -> Iterator[str]:
        p_values = self.table()["p_value"].iloc[:-1]
        if len(names := p_values.index[p_values * len(p_values) < _FALSE_ALARMS]):
            yield (
                f"The hazards are not proportional: the effect of {listed(list(names))} changes with time, and "
                "the model has its average. For a category, strata() in terms allows for that."
            )


def _tested(predictor: Predictor, values: Matrix, relevance: Floats) -> Iterator[tuple[str, Floats]]:
    """A plain term is tested by its columns. A curve, and an input of any other model, is tested by its effect."""
    design = predictor.design
    if isinstance(design, Terms):
        yield from design.fixed_columns(values, predictor.slopes, predictor.members[0].mask, _MOST_COLUMNS)
    elif not issparse(values):
        main = np.sort(
            np.argsort(-relevance, kind="stable")[: min(_MOST_INPUTS, np.count_nonzero(relevance))]
        )
        shares = [member.share for member in predictor.members]
        for position, moves in zip(
            main, moves_of(predictor, values, predictor.outputs(values), main), strict=True
        ):
            yield design.names[position], np.tensordot(shares, moves, axes=1)
