import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.outside import Elimination, Huber, Waves

import modelsel as ms
from modelsel import testing


@given(testing.datasets(n_rows=25, n_inputs=3), testing.datasets(ill_conditioned=True))
def test_data_is_ill_conditioned_only_on_request(plain, ill):
    def condition(X):
        sizes = np.linalg.svd(np.column_stack([X, np.ones(len(X))]), compute_uv=False)
        return sizes.max() / max(sizes.min(), 1e-100)

    assert plain[0].shape == (25, 3)
    assert condition(plain[0]) < 100 < 1e4 < condition(ill[0])


@settings(max_examples=10)
@given(testing.problems(model=Waves(), loss=Huber(), regularizer=st.just(Elimination())), st.data())
def test_draws_fit_a_problem_of_third_party_parts(problem, data):
    kappa = data.draw(testing.kappas(problem.n_kappa, 0.1, 2))
    mask = data.draw(testing.masks(problem.layout))
    assert (type(problem.model), type(problem.regularizer)) == (Waves, Elimination)
    assert ((kappa >= 0.1) & (kappa <= 2)).all()
    assert data.draw(testing.weights(problem.layout)).shape == (problem.n_weights,)
    assert not problem.fit(kappa, mask).weights[~mask].any()


def test_masks_range_from_all_weights_to_few():
    kept = set()

    @settings(max_examples=50)
    @given(testing.masks(ms.Linear().layout(2, 1)))
    def note(mask):
        kept.add(mask.sum())

    note()
    assert kept == {1, 2, 3}


@pytest.mark.ci
def test_the_first_draw_of_a_process_raises_no_warning():
    code = """
from hypothesis import given, settings
from modelsel import testing

@settings(max_examples=2, deadline=None, database=None)
@given(testing.problems(validation=3))
def draw(problem): pass

draw()
"""
    done = subprocess.run([sys.executable, "-W", "error", "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
