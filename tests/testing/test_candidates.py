"""Each planted fault is one wrong method of an otherwise correct candidate."""

import math

import attrs
import numpy as np
import pytest
from scipy.sparse import issparse

import modelsel as ms
from modelsel import testing
from modelsel._registry.registry import as_part
from modelsel.testing import _candidate


class Halves(ms.Candidate):
    """The mean on each side of 0 in the first column."""

    def cost(self, rows):
        return 0.01

    def fit(self, rows):
        usual = rows.targets.mean(axis=0)
        sides = [rows.targets[(rows.X[:, 0] > 0) == side].mean(axis=0) for side in (False, True)]
        return {"outputs": rows.loss.link(0.9 * np.array(sides) + 0.1 * usual)}

    def outputs(self, learnt, X, loss):
        return learnt["outputs"][1 * (X[:, 0] > 0)]


RIGHT = Halves()


def held_out(rows):
    return np.concatenate([own for _, own in rows.folds])


def shifting_in_place(self, rows):
    rows.targets[:] += 1
    return RIGHT.fit(rows)


def doubling_in_place(self, learnt, X, loss):
    X *= 2
    return RIGHT.outputs(learnt, X, loss)


def reusing_a_dict(self, rows):
    learnt = vars(self).setdefault("learnt", {})
    learnt.update(RIGHT.fit(rows))
    return learnt


def jittered(values):
    return values + np.random.default_rng().normal(0, 0.01, values.shape)


def trained_on_all_rows(self, rows):
    learnt = self.fit(rows)
    yield self.outputs(learnt, rows.X[held_out(rows)], rows.loss), lambda: learnt


def centred_on_all_rows(self, rows):
    for outputs, finish in RIGHT.cross_validate(rows):
        yield outputs + 0.05 * (rows.targets.mean() - 10), finish


def changing(change):
    return lambda self, rows: (change(*trial) for trial in RIGHT.cross_validate(rows))


FAULTS = {
    "no number": ("cost", lambda self, rows: "quick", "seconds of 0 or more"),
    "not a number": ("cost", lambda self, rows: math.nan, "seconds of 0 or more"),
    "declines all": ("cost", lambda self, rows: math.inf, "declines every table"),
    "a crash": ("fit", lambda self, rows: 1 / 0, "raised ZeroDivisionError"),
    "mutated targets": ("fit", shifting_in_place, r"changed rows\.targets"),
    "state": ("fit", reusing_a_dict, "keep none of it"),
    "unseeded": ("fit", lambda self, rows: {"outputs": jittered(RIGHT.fit(rows)["outputs"])}, "same seed"),
    "an object": ("fit", lambda self, rows: RIGHT.fit(rows) | {"loss": rows.loss}, r"learnt\['loss'\] is of"),
    "flat": ("outputs", lambda self, *given: RIGHT.outputs(*given)[:, 0], r"shape \(120,\), not \(120, 1\)"),
    "one output": ("outputs", lambda self, *given: RIGHT.outputs(*given)[:, :1], r"not \(120, 2\)"),
    "infinite": ("outputs", lambda self, *given: RIGHT.outputs(*given) * np.inf, "finite numbers"),
    "mutated X": ("outputs", doubling_in_place, "changed its argument X"),
    "scaled by the batch": (
        "outputs",
        lambda self, got, X, loss: RIGHT.outputs(got, X - X.min(axis=0), loss),
        "each row",
    ),
    "peeking": ("cross_validate", trained_on_all_rows, "must not read them"),
    "peeking at the mean": ("cross_validate", centred_on_all_rows, "must not read them"),
    "no variant": ("cross_validate", lambda self, rows: iter(()), "yielded nothing"),
    "no function": ("cross_validate", changing(lambda got, finish: (got, finish())), "must yield pairs"),
    "too few rows": ("cross_validate", changing(lambda got, finish: (got[1:], finish)), r"shape \(119, 1\)"),
    "out of order": ("cross_validate", changing(lambda got, finish: (got[::-1], finish)), "one fold after"),
    "unseeded folds": ("cross_validate", changing(lambda got, finish: (jittered(got), finish)), "same seed"),
    "an object at last": ("cross_validate", changing(lambda got, finish: (got, object)), "plain data"),
}


@testing.parametrize_with_checks([Halves()], losses=["squared"])
def test_each_check_is_a_case(check):
    check()


def test_a_correct_candidate_passes_under_any_loss():
    testing.check_candidate(Halves())
    testing.check_candidate(Halves(), losses=["gamma", "tweedie", "negative-binomial", ms.Quantile()])


@pytest.mark.parametrize("fault", FAULTS)
def test_the_method_at_fault_is_named(fault):
    method, wrong, evidence = FAULTS[fault]
    with pytest.raises(AssertionError, match=rf"^Faulty\.{method}\b.*{evidence}"):
        testing.check_candidate(type("Faulty", (Halves,), {method: wrong})())


@pytest.mark.parametrize("loss", ["logistic", "softmax", "poisson"])
def test_means_in_place_of_outputs_are_found_unless_the_loss_is_declined(loss):
    class Means(Halves):
        def fit(self, rows):
            return {"outputs": rows.loss.mean(super().fit(rows)["outputs"])}

    class ForValues(Means):
        def cost(self, rows):
            return 1 if rows.loss.is_squared_error else math.inf

    with pytest.raises(AssertionError, match=r"^Means\.outputs .* link's scale"):
        testing.check_candidate(Means(), losses=[loss])
    testing.check_candidate(ForValues(), losses=[loss, "squared"])


def test_a_candidate_that_accepts_sparse_rows_gets_some():
    class Claiming(Halves):
        accepts_sparse = True

        def fit(self, rows):
            assert not issparse(rows.X)
            return super().fit(rows)

    with pytest.raises(AssertionError, match=r"(?s)^Claiming\.fit raised.*, sparse"):
        testing.check_candidate(Claiming())


def test_options_must_be_savable():
    @attrs.frozen
    class Measuring(Halves):
        distance: object = abs

    with pytest.raises(AssertionError, match=r"^Measuring\.__init__ takes an option that cannot be saved"):
        testing.check_candidate(Measuring())


def test_bad_arguments_are_refused():
    with pytest.raises(ms.InputError, match=r"Did you mean Halves\(\)"):
        testing.check_candidate(Halves)
    with pytest.raises(ms.InputError, match="losses must be a list"):
        testing.check_candidate(Halves(), losses="squared")


@pytest.mark.ci
@pytest.mark.parametrize("name", ["linear", "trees", "additive", "kernel", "nets"])
def test_the_built_in_candidates_run_on_the_rows_that_a_plugin_gets(name):
    """Only the check for peeking is left out, since they share some tuning among the folds."""
    for attempt in _candidate.examples(as_part(name, ms.Candidate), ["poisson"]):
        _candidate.cross_validate(attempt)
        _candidate.cross_validate_is_seeded(attempt)
