"""Targets from the distributions that the losses assume."""

import numpy as np


def tweedie(rng, mean, power, dispersion):
    counts = rng.poisson(mean ** (2 - power) / (dispersion * (2 - power)))
    return rng.gamma(counts * (2 - power) / (power - 1), dispersion * (power - 1) * mean ** (power - 1))


def negative_binomial(rng, mean, theta):
    return rng.poisson(mean * rng.gamma(theta, 1 / theta, len(mean))).astype(float)


def drawn(name, rng, signal):
    """With a power of 1.3, a theta of 4, and a noise of 0.3 about the median."""
    if name == "tweedie":
        return tweedie(rng, np.exp(signal), 1.3, 1)
    if name == "negative-binomial":
        return negative_binomial(rng, np.exp(signal), 4)
    if name == "gamma":
        return np.exp(signal) * rng.gamma(4, 1 / 4, len(signal))
    return signal + 0.3 * rng.normal(size=len(signal))
