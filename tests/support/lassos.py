"""Regularizers with kinks as a third party might write them, and the proof that a fit is a minimum."""

import numpy as np

import modelsel as ms


class Absolute(ms.Regularizer):
    """A lasso that gives only what is required."""

    is_smooth = False

    def kappa_names(self, layout):
        return ("strength",)

    def value(self, weights, kappa, layout):
        return kappa[0] * np.abs(weights) @ layout.penalized

    def gradient(self, weights, kappa, layout):
        return kappa[0] * np.sign(weights) * layout.penalized

    def hessian_product(self, weights, kappa, layout, tangent):
        return 0 * tangent

    def mixed_product(self, weights, kappa, layout, tangent):
        return np.array([(np.sign(weights) * layout.penalized) @ tangent])

    def proximal(self, weights, kappa, layout, step):
        return np.sign(weights) * np.maximum(np.abs(weights) - step * kappa[0] * layout.penalized, 0)


class Sum(ms.Regularizer):
    """The sum of built-in regularizers, without any of their shortcuts.

    Taking their proximal steps in turn is exact for one, and for a lasso followed by a group lasso.
    """

    is_smooth = False

    def __init__(self, *terms):
        self.terms = terms

    def __repr__(self):
        return " + ".join(type(term).__name__ for term in self.terms)

    def each(self, kappa, layout):
        ends = np.cumsum([len(term.kappa_names(layout)) for term in self.terms])
        return zip(self.terms, np.split(kappa, ends[:-1]), strict=True)

    def kappa_names(self, layout):
        return tuple(name for term in self.terms for name in term.kappa_names(layout))

    def value(self, weights, kappa, layout):
        return sum(term.value(weights, own, layout) for term, own in self.each(kappa, layout))

    def gradient(self, weights, kappa, layout):
        return sum(term.gradient(weights, own, layout) for term, own in self.each(kappa, layout))

    def hessian_product(self, weights, kappa, layout, tangent):
        return sum(
            term.hessian_product(weights, own, layout, tangent) for term, own in self.each(kappa, layout)
        )

    def mixed_product(self, weights, kappa, layout, tangent):
        parts = [term.mixed_product(weights, own, layout, tangent) for term, own in self.each(kappa, layout)]
        return np.concatenate(parts)

    def proximal(self, weights, kappa, layout, step):
        for term, own in self.each(kappa, layout):
            weights = term.proximal(weights, own, layout, step)
        return weights


def few_true(rows, columns, seed=0):
    """Correlated columns, and a signal of variance about 1 from three of them."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    return X, X[:, :3] @ [0.7, -0.6, 0.4], rng


def assert_minimum(problem, fit):
    """Only a minimum of a convex cost stays where it is under a proximal gradient step."""
    assert fit.converged
    assert not fit.weights[~fit.mask].any()
    step, descent = 1e-3, -fit.training_gradient * fit.mask
    moved = problem.regularizer.proximal(fit.weights + step * descent, fit.kappa, problem.layout, step)
    np.testing.assert_allclose((moved - fit.weights) / step, 0, atol=1e-6 * max(fit.kappa.max(), 1e-2))
    np.testing.assert_array_equal(np.abs(moved) > 1e-9, np.abs(fit.weights) > 1e-9)
