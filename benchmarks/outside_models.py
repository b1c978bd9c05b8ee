"""A linear model and a net as a plugin would write them, from public names only, timed against the built-in ones."""

from functools import cached_property, partial

import attrs
import numpy as np
from problems import grouped_ridge
from scipy import sparse
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_limits
from timing import ratios

import modelsel as ms


@attrs.frozen
class Affine(ms.Model):
    """X W + b. Its design matrix is what earns it the closed forms."""

    is_linear = True
    accepts_sparse = True

    def design_matrix(self, X):
        return X

    def layout(self, n_inputs, n_outputs):
        column = np.repeat([*range(n_inputs), -1], n_outputs)
        none = np.full(len(column), -1)
        return ms.Layout(layer=none + 1, input=column, unit=none, source=none, is_bias=column < 0)

    def initial_weights(self, X, n_outputs, rng):
        return np.zeros((X.shape[1] + 1) * n_outputs)

    def outputs(self, weights, X):
        matrix = weights.reshape(X.shape[1] + 1, -1)
        return X @ matrix[:-1] + matrix[-1]

    def jvp(self, weights, X, tangent):
        return self.outputs(tangent, X)

    def vjp(self, weights, X, cotangent):
        return np.append(X.T @ cotangent, cotangent.sum(axis=0))

    def second_order(self, weights, X, cotangent, tangent):
        return np.zeros_like(weights)


@attrs.frozen
class TanhNet(ms.Model):
    """One hidden layer and one output. Its forward pass keeps the activations, and it builds its own Hessian."""

    units: int = 5

    def layout(self, n_inputs, n_outputs):
        if n_outputs != 1:
            raise ms.InputError("TanhNet has one output.")
        return ms.MLP(self.units).layout(n_inputs, 1)

    def initial_weights(self, X, n_outputs, rng):
        return ms.MLP(self.units).initial_weights(
            X, 1, rng
        )  # the same start, so that both take the same steps

    def forward_pass(self, weights, X):
        return TanhPass(self, weights, X)

    def outputs(self, weights, X):
        return TanhPass(self, weights, X).outputs()

    def jvp(self, weights, X, tangent):
        return TanhPass(self, weights, X).jvp(tangent)

    def vjp(self, weights, X, cotangent):
        return TanhPass(self, weights, X).vjp(cotangent)

    def second_order(self, weights, X, cotangent, tangent):
        return TanhPass(self, weights, X).second_order(cotangent, tangent)

    def hessian(self, weights, X, curvature, cotangent):
        return TanhPass(self, weights, X).hessian(curvature, cotangent)


class TanhPass(ms.ForwardPass):
    """The rows run along the last axis of every array, where NumPy is fastest."""

    def __init__(self, model, weights, X):
        super().__init__(model, weights, X)
        first, self.heights, self.bias = self.split(weights)
        self.hidden = np.tanh(self.sums(first))

    def split(self, weights):
        cut = len(weights) - self.model.units - 1
        return weights[:cut].reshape(-1, self.model.units), weights[cut:-1], weights[-1]

    def sums(self, first):
        return first[:-1].T @ self.X.T + first[-1][:, None]

    def joined(self, by_sums, by_heights, by_bias):
        return np.concatenate([(self.X.T @ by_sums.T).ravel(), by_sums.sum(axis=1), by_heights, [by_bias]])

    @cached_property
    def slopes(self):
        return 1 - self.hidden**2

    @cached_property
    def gains(self):
        """The output's derivative in each unit's sum."""
        return self.heights[:, None] * self.slopes

    def outputs(self):
        return (self.heights @ self.hidden + self.bias)[:, None]

    def jvp(self, tangent):
        first, heights, bias = self.split(tangent)
        return self.along(self.sums(first), heights, bias)[:, None]

    def along(self, moves, heights, bias):
        return np.einsum("ur,ur->r", self.gains, moves) + heights @ self.hidden + bias

    def vjp(self, cotangent):
        seed = cotangent[:, 0]
        return self.joined(self.gains * seed, self.hidden @ seed, seed.sum())

    def second_order(self, cotangent, tangent):
        return self.hessian_product(np.zeros_like(cotangent), cotangent, tangent)

    def hessian_product(self, curvature, cotangent, tangent):
        first, heights, bias = self.split(tangent)
        moves = self.sums(first)
        change = curvature.ravel() * self.along(moves, heights, bias)
        if cotangent is None:
            return self.vjp(change[:, None])
        seed = cotangent[:, 0]
        by_sums = (
            self.gains * (change - 2 * self.hidden * moves * seed) + heights[:, None] * self.slopes * seed
        )
        return self.joined(by_sums, self.hidden @ change + (self.slopes * moves) @ seed, change.sum())

    def hessian(self, curvature, cotangent):
        inputs, units = np.vstack([self.X.T, np.ones(len(self.X))]), self.model.units
        cut, curvature = len(inputs) * units, curvature.ravel()
        roots = np.sqrt(np.abs(curvature))
        rows = np.empty((len(self.weights), len(roots)))
        np.multiply(inputs[:, None], self.gains * roots, out=rows[:cut].reshape(len(inputs), units, -1))
        rows[cut:-1], rows[-1] = self.hidden * roots, roots
        matrix = rows @ (rows if curvature.min() >= 0 else rows * np.sign(curvature)).T
        if cotangent is not None:
            seed = cotangent[:, 0]
            within, across = -2 * self.hidden * self.gains * seed, (self.slopes * seed) @ inputs.T
            for unit in range(units):
                matrix[unit:cut:units, unit:cut:units] += (inputs * within[unit]) @ inputs.T
                matrix[cut + unit, unit:cut:units] += across[unit]
                matrix[unit:cut:units, cut + unit] += across[unit]
        return matrix


def search(model, X, y, evaluations=10, **options):
    problem = ms.Problem(X, y, model, **options)
    return ms.select(problem, "conjugate-gradient", max_evaluations=evaluations)


def train(model, X, y):
    problem = ms.Problem(X, y, model, ms.WeightDecay("input"), validation=None)
    return problem.fit(problem.default_kappa, max_steps=10)


def main():
    rng, linear = np.random.default_rng(0), (Affine(), ms.Linear())
    square, wide = grouped_ridge(600, 400, 20), grouped_ridge(200, 4000, 20)
    by_group = {"regularizer": ms.WeightDecay(square.labels)}
    scattered = sparse.random_array((5000, 5000), density=0.002, rng=rng, format="csr")
    small, large = (
        make_friedman1(300, noise=1, random_state=0),
        make_friedman1(1000, 60, noise=1, random_state=0),
    )
    cases = {
        "ridge, 600 x 400": (linear, partial(search, X=square.X, y=square.y, **by_group)),
        "the same by leave-one-out": (
            linear,
            partial(search, X=square.X, y=square.y, validation="loo", **by_group),
        ),
        "logistic, 600 x 400": (
            linear,
            partial(search, X=square.X, y=square.y > 0, evaluations=3, loss="logistic"),
        ),
        "wide, 200 x 4,000": (linear, partial(search, X=wide.X, y=wide.y)),
        "sparse, 5,000 x 5,000": (
            linear,
            partial(search, X=scattered, y=scattered @ rng.normal(size=5000), evaluations=3),
        ),
        "a net of 97 weights": (
            (TanhNet(8), ms.MLP(8)),
            partial(search, X=small[0], y=small[1], evaluations=3),
        ),
        "a net of 3,101 weights, by products": (
            (TanhNet(50), ms.MLP(50)),
            partial(train, X=large[0], y=large[1]),
        ),
    }
    for name, ((outside, built_in), work) in cases.items():
        print(f"{name}: {ratios(partial(work, outside), partial(work, built_in), repeats=9)}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
