"""Nonlinear models and a loss with a link, as a third party might write them."""

import attrs
import numpy as np

import modelsel as ms


@attrs.frozen
class Curve(ms.Model):
    """A formula in x and a few parameters. Its slopes are by complex steps, and so exact."""

    formula: object
    start: tuple

    def layout(self, n_inputs, n_outputs):
        if (n_inputs, n_outputs) != (1, 1):
            raise ms.InputError("A curve has one input and one output.")
        none = np.full(len(self.start), -1)
        return ms.Layout(layer=none + 1, input=none, unit=none, source=none, is_bias=none > 0)

    def initial_weights(self, X, n_outputs, rng):
        return np.array(self.start, dtype=float)

    @np.errstate(all="ignore")
    def outputs(self, weights, X):
        return self.formula(X, *weights)

    def jvp(self, weights, X, tangent):
        return self.outputs(weights + 1e-60j * tangent, X).imag / 1e-60

    def vjp(self, weights, X, cotangent):
        return cotangent[:, 0] @ self.jacobian(weights, X)[:, 0]

    def second_order(self, weights, X, cotangent, tangent):
        step = 1e-6 / np.abs(tangent / np.where(weights, weights, 1)).max(initial=1e-100)
        ahead, behind = (self.vjp(weights + side * tangent, X, cotangent) for side in (step, -step))
        return (ahead - behind) / (2 * step)


def peak(x, area, width, centre):
    return area / width * np.exp(-0.5 * ((x - centre) / width) ** 2)


def saturation(x, level, rate):
    return level * (1 - np.exp(-rate * x))


def logistic_growth(x, level, lag, rate):
    return level / (1 + np.exp(lag - rate * x))


def noisy(formula, truth, x, noise=0.02, seed=0):
    X = np.asarray(x, dtype=float)[:, None]
    clean = formula(X[:, 0], *truth)
    return X, clean + noise * clean.std() * np.random.default_rng(seed).normal(size=len(X))


@attrs.frozen
class OneLayerNet(ms.Model):
    """A net with tanh or ReLU units that gives only the products."""

    units: int
    relu: bool = False

    def layout(self, n_inputs, n_outputs):
        return ms.MLP(self.units).layout(n_inputs, n_outputs)

    def initial_weights(self, X, n_outputs, rng):
        return ms.MLP(self.units).initial_weights(X, n_outputs, rng)

    def split(self, weights, X):
        cut = (X.shape[1] + 1) * self.units
        first, last = weights[:cut].reshape(-1, self.units), weights[cut:].reshape(self.units + 1, -1)
        return X @ first[:-1] + first[-1], last[:-1], last[-1]

    def activations(self, sums):
        """With their first and second derivatives."""
        if self.relu:
            return np.maximum(sums, 0), 1.0 * (sums > 0), 0 * sums
        hidden = np.tanh(sums)
        return hidden, 1 - hidden**2, -2 * hidden * (1 - hidden**2)

    def outputs(self, weights, X):
        sums, heights, biases = self.split(weights, X)
        return self.activations(sums)[0] @ heights + biases

    def jvp(self, weights, X, tangent):
        (sums, heights, _), (moves, rises, shifts) = self.split(weights, X), self.split(tangent, X)
        hidden, slopes, _ = self.activations(sums)
        return (slopes * moves) @ heights + hidden @ rises + shifts

    def vjp(self, weights, X, cotangent):
        sums, heights, _ = self.split(weights, X)
        hidden, slopes, _ = self.activations(sums)
        by_sums = slopes * (cotangent @ heights.T)
        return np.concatenate(
            [X.T @ by_sums, by_sums.sum(0), hidden.T @ cotangent, cotangent.sum(0)], axis=None
        )

    def second_order(self, weights, X, cotangent, tangent):
        (sums, heights, biases), (moves, rises, _) = self.split(weights, X), self.split(tangent, X)
        _, slopes, second = self.activations(sums)
        by_sums = second * moves * (cotangent @ heights.T) + slopes * (cotangent @ rises.T)
        return np.concatenate(
            [X.T @ by_sums, by_sums.sum(0), (slopes * moves).T @ cotangent, 0 * biases], axis=None
        )


@attrs.frozen
class Gamma(ms.Loss):
    """Half the gamma deviance, with a log link. It gives no `link`, and does not say that it is a likelihood."""

    def targets(self, y):
        if y.size != len(y) or (y <= 0).any():
            raise ms.InputError("y must be one column of amounts above 0.")
        return super().targets(y)

    def value(self, outputs, targets):
        excess = np.log(targets) - outputs
        return (np.expm1(excess) - excess)[:, 0]

    def gradient(self, outputs, targets):
        return 1 - targets * np.exp(-outputs)

    def hessian(self, outputs, targets):
        return targets * np.exp(-outputs)

    def mean(self, outputs):
        return np.exp(outputs)


def amounts(n_rows, seed=0):
    """X, a y near 340, and its mean."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 2))
    mean = 300 * np.exp(0.5 * X[:, 0] + 0.4 * np.sin(3 * X[:, 1]))
    return X, rng.gamma(50, mean / 50), mean
