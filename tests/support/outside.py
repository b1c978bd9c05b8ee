"""Correct parts and strategies, as a third party might write them."""

import attrs
import numpy as np

import modelsel as ms


class Waves(ms.Model):
    """sin(X A) + b. It gives only the products."""

    def layout(self, n_inputs, n_outputs):
        return ms.Linear().layout(n_inputs, n_outputs)

    def initial_weights(self, X, n_outputs, rng):
        return rng.normal(size=(X.shape[1] + 1) * n_outputs)

    def split(self, weights, X):
        matrix = weights.reshape(X.shape[1] + 1, -1)
        return X @ matrix[:-1], matrix[-1]

    def outputs(self, weights, X):
        phases, biases = self.split(weights, X)
        return np.sin(phases) + biases

    def jvp(self, weights, X, tangent):
        phase_changes, bias_changes = self.split(tangent, X)
        return np.cos(self.split(weights, X)[0]) * phase_changes + bias_changes

    def vjp(self, weights, X, cotangent):
        return np.append(X.T @ (np.cos(self.split(weights, X)[0]) * cotangent), cotangent.sum(axis=0))

    def second_order(self, weights, X, cotangent, tangent):
        bends = -np.sin(self.split(weights, X)[0]) * cotangent * self.split(tangent, X)[0]
        return np.append(X.T @ bends, np.zeros(cotangent.shape[1]))


class SevenColumnWaves(Waves):
    def layout(self, n_inputs, n_outputs):
        if (n_inputs, n_outputs) != (7, 1):
            raise ms.InputError("X must have seven columns, and y one.")
        return super().layout(n_inputs, n_outputs)


@attrs.frozen
class Huber(ms.Loss):
    delta: float = 1.0

    def value(self, outputs, targets):
        sizes = np.abs(outputs - targets)
        clipped = np.minimum(sizes, self.delta)
        return (clipped * (2 * sizes - clipped)).sum(axis=1)

    def gradient(self, outputs, targets):
        return 2 * np.clip(outputs - targets, -self.delta, self.delta)

    def hessian(self, outputs, targets):
        return 2.0 * (np.abs(outputs - targets) < self.delta)


class Elimination(ms.Regularizer):
    """kappa_0 * w^2 / (kappa_1^2 + w^2), which is not linear in kappa."""

    is_separable = True

    def kappa_names(self, layout):
        return ("strength", "width")

    def value(self, weights, kappa, layout):
        return kappa[0] * layout.penalized @ (weights**2 / (kappa[1] ** 2 + weights**2))

    def gradient(self, weights, kappa, layout):
        return layout.penalized * 2 * kappa[0] * kappa[1] ** 2 * weights / (kappa[1] ** 2 + weights**2) ** 2

    def hessian_product(self, weights, kappa, layout, tangent):
        bend = (kappa[1] ** 2 - 3 * weights**2) / (kappa[1] ** 2 + weights**2) ** 3
        return layout.penalized * 2 * kappa[0] * kappa[1] ** 2 * bend * tangent

    def mixed_product(self, weights, kappa, layout, tangent):
        (strength, width), total = kappa, kappa[1] ** 2 + weights**2
        by_strength = 2 * width**2 * weights / total**2
        by_width = 4 * strength * width * weights * (weights**2 - width**2) / total**3
        return np.array([by_strength, by_width]) @ (layout.penalized * tangent)


@attrs.frozen
class Grid(ms.SelectionStrategy):
    """Never tries its starting kappa."""

    def search(self, problem, run):
        for value in (1e-4, 1e-2, 1.0):
            run.record(problem.evaluate(value, mask=run.mask))
        return ms.Status.CONVERGED


@attrs.frozen
class Endless(ms.SelectionStrategy):
    """Leaves stopping to the budget, and guards each trial as optimizers do."""

    def search(self, problem, run):
        while True:
            try:
                run.record(problem.evaluate(run.kappa * run.rng.lognormal(), run.mask))
            except Exception:
                continue


@attrs.frozen
class Reviving(ms.SelectionStrategy):
    """Refuses nets, scores fits, brings every weight back, and chooses for itself."""

    def check(self, problem):
        if not problem.model.is_linear:
            raise ms.InputError("It needs a linear model.")

    def search(self, problem, run):
        fits = [
            problem.fit(run.kappa * factor, mask) for factor, mask in ((1, run.mask), (0.1, None), (0, None))
        ]
        steps = [run.record(fit, score=np.log(fit.training_error) - 5) for fit in fits]
        run.choose(steps[1])
        return ms.Status.CONVERGED
