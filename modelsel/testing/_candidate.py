"""What a candidate must satisfy. Each check first runs those that it relies on, so the blame falls on the cause."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._learners.candidate import Candidate
from modelsel._learners.learnt import Learnt
from modelsel._learners.rows import with_offset
from modelsel._prediction.predictor import Member
from modelsel._registry.options import options_of
from modelsel._saving.plain import read_plain, write_plain
from modelsel._saving.records import read_record, write_record
from modelsel._saving.values import write_value
from modelsel.testing._attempt import Attempt
from modelsel.testing._probe import show
from modelsel.testing._tables import LOSSES, constant_outputs, tables

_WORST_RATIO = 1.3  # to the error of a constant
_MOST_SHARE_GAP = 0.2  # between a class's mean probability and its share of the rows
_ON_THE_LINK = "Outputs are on the link's scale, as rows.loss.link gives them"


def examples(candidate: Candidate, losses: Sequence[Loss | str] | None = None) -> Iterator[Attempt]:
    every = tables(LOSSES if losses is None else losses, candidate.accepts_sparse, candidate.accepts_offset)
    attempts = [each for rows in every if math.isfinite((each := Attempt(candidate, rows)).cost())]
    if not attempts:
        name = type(candidate).__name__
        raise AssertionError(f"{name}.cost declines every table that was tried. Pass losses that it takes.")
    yield from attempts


def fit_is_seeded(attempt: Attempt) -> None:
    first, again = (attempt.outputs(attempt.fit(), attempt.rows.X) for _ in range(2))
    attempt.equal("fit", again, first, "from an earlier call with the same seed. Draw from rows.seed alone")


def keeps_nothing(attempt: Attempt) -> None:
    """One instance serves every fold, and a loaded model has a new one."""
    X, learnt = attempt.rows.X, attempt.fit()
    first = attempt.outputs(learnt, X)
    attempt.equal(
        "outputs", attempt.outputs(learnt, X), first, "from an earlier call with the same arguments"
    )
    _with_other_targets(attempt, np.arange(X.shape[0])).fit()
    source = (
        "before a later fit to other rows. Return all that is learnt, and keep none of it in the candidate"
    )
    attempt.equal("fit", attempt.outputs(learnt, X), first, source)


def rows_are_independent(attempt: Attempt) -> None:
    keeps_nothing(attempt)
    X, learnt = attempt.rows.X, attempt.fit()
    alone = np.vstack([attempt.outputs(learnt, X[row : row + 1]) for row in range(3)])
    attempt.equal("outputs", attempt.outputs(learnt, X)[:3], alone, "from one call for each row")


def survives_saving(attempt: Attempt) -> None:
    keeps_nothing(attempt)
    try:
        write_value(options_of(attempt.candidate))
    except InputError as error:
        attempt.fail("__init__", f"takes an option that cannot be saved. {error}")
    _check_saved(attempt, "fit", attempt.fit())


def outputs_are_on_the_link(attempt: Attempt) -> None:
    rows = attempt.rows
    training, held_out = rows.folds[0]
    learnt = attrs.evolve(attempt, rows=rows.take(training)).fit()
    _check_error(attempt, "outputs", attempt.outputs(learnt, rows.X[held_out]), held_out, _ON_THE_LINK)


def cross_validate(attempt: Attempt) -> None:
    for check in (survives_saving, outputs_are_on_the_link):
        check(attempt)
    if not (trials := attempt.cross_validate()):
        attempt.fail(
            "cross_validate", "yielded nothing on an easy table. To decline it, give the cost math.inf."
        )
    advice = f"{_ON_THE_LINK}, for the validation rows of one fold after another"
    for outputs, finish in trials:
        _check_error(attempt, "cross_validate", outputs, attempt.held_out, advice)
        _check_saved(attempt, "cross_validate's finish", attempt.run("cross_validate's finish", finish))


def cross_validate_is_seeded(attempt: Attempt) -> None:
    fit_is_seeded(attempt)
    source = "from an earlier call with the same seed. Draw from rows.seed alone"
    for (first, _), (again, _) in zip(attempt.cross_validate(), attempt.cross_validate(), strict=False):
        attempt.equal("cross_validate", again, first, source)


def does_not_peek(attempt: Attempt) -> None:
    """Predictions that have seen their own targets would win a share that new rows do not bear out."""
    cross_validate_is_seeded(attempt)
    trials, start = attempt.cross_validate(), 0
    for number, (_, held_out) in enumerate(attempt.rows.folds):
        own = slice(start, start := start + len(held_out))
        others = _with_other_targets(attempt, held_out).cross_validate()
        source = (
            f"for the same row of fold {number}, before the targets of that fold's validation rows were changed. "
            "It must not read them. To choose among settings, yield a variant for each"
        )
        for (outputs, _), (other, _) in zip(trials, others, strict=False):
            attempt.equal("cross_validate", other[own], outputs[own], source)


def _with_other_targets(attempt: Attempt, changed: Ints) -> Attempt:
    """Give those rows the targets of others, drawn so that their mean changes too."""
    rows = attempt.rows
    sources = np.arange(len(rows.y))
    sources[changed] = np.random.default_rng(1).choice(len(sources), len(changed))
    return attrs.evolve(attempt, rows=attrs.evolve(rows, y=rows.y[sources], targets=rows.targets[sources]))


def _check_saved(attempt: Attempt, method: str, learnt: Any) -> None:
    try:
        if isinstance(learnt, Learnt):
            members = (json.loads(json.dumps(write_record(each))) for each in learnt.members)
            loaded = Learnt(members=[read_record(each, Member) for each in members])
        else:
            loaded = read_plain(json.loads(json.dumps(write_plain(learnt))))
    except InputError as error:
        attempt.fail(method, f"must return plain data. {error}")
    X = attempt.rows.X
    attempt.equal(method, attempt.outputs(loaded, X), attempt.outputs(learnt, X), "before its data was saved")


def _check_error(attempt: Attempt, method: str, outputs: Floats, held_out: Ints, advice: str) -> None:
    loss, targets = attempt.rows.loss, attempt.rows.targets[held_out]
    with np.errstate(all="ignore"):
        outputs = with_offset(attempt.rows, outputs, held_out)
        error, means = loss.value(outputs, targets).mean(), loss.mean(outputs).mean(axis=0)
    constant = loss.value(constant_outputs(attempt.rows)[held_out], targets).mean()
    if not error <= _WORST_RATIO * constant:
        attempt.fail(
            method,
            f"gives an error of {error:.4g} on an easy table, against {constant:.4g} from a constant. {advice}.",
        )
    if loss.is_categorical and np.abs(means - (shares := targets.mean(axis=0))).max() > _MOST_SHARE_GAP:
        attempt.fail(
            method,
            f"gives the mean probabilities {show(means)} to classes with the shares {show(shares)}. {advice}.",
        )


CHECKS: tuple[Callable[[Attempt], None], ...] = (
    keeps_nothing,
    fit_is_seeded,
    rows_are_independent,
    survives_saving,
    outputs_are_on_the_link,
    cross_validate,
    cross_validate_is_seeded,
    does_not_peek,
)
