"""Designs with random effects, as sparse matrices."""

import numpy as np
from scipy import sparse

KINDS = ["intercepts", "slopes", "nested", "crossed"]


def effect(codes, n_levels, values=1.0):
    entries = np.ones(len(codes)) * values, codes, np.arange(len(codes) + 1)
    return sparse.csr_array(entries, shape=(len(codes), n_levels))


def mixed_design(rng, kind, n_rows, n_levels):
    """A year, random effects and a number, with the name of each column's term."""
    codes, x = rng.permutation(n_rows) % n_levels, rng.normal(size=(2, n_rows)).round(1)
    few = n_levels // 3
    others = {
        "intercepts": [],
        "slopes": [effect(codes, n_levels, each) for each in x],
        "nested": [effect(codes % few, few, x[0]), effect(codes % few, few), effect(codes % few % 2, 2)],
        "crossed": [effect(rng.integers(few, size=n_rows), few), effect(codes, n_levels, x[0])],
    }[kind]
    year = sparse.csr_array(rng.integers(2000, 2020, (n_rows, 1)).astype(float))
    terms = [year, *others[:1], effect(codes, n_levels), *others[1:], sparse.csr_array(x[0][:, None])]
    names = [f"term {number}" for number, term in enumerate(terms) for _ in range(term.shape[1])]
    return sparse.hstack(terms, format="csr"), names


def targets(rng, loss, n_rows):
    if loss == "squared":
        return rng.normal(size=(n_rows, rng.integers(1, 3)))
    return rng.permutation(n_rows) % (2 if loss == "logistic" else 3)
