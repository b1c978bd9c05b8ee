"""The rows that an estimator's learners would get."""

import attrs

from modelsel._estimators.intake.chunked import take_in
from modelsel._estimators.settings import settings_of
from modelsel._learners.out_of_fold import all_folds
from modelsel._runtime.progress import silent


def training_rows(estimator, X, y):
    rows = take_in(settings_of(estimator), X, y, None, None, silent).rows
    return attrs.evolve(rows, folds=all_folds(rows))
