"""How many weights the data determine for each target, from random probes in place of an inverse for each."""

from functools import cached_property

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._linalg.backend import Array
from modelsel._solvers.banded.system import Progress, System

_TOLERANCE, _MOST_STEPS = 4e-2, 100
_PROBES = 64  # the targets take turns, so that the probes' errors cancel in a sum over many
_ROWS_FOR_ONE_PROBE, _MOST_PROBES = 400, 8  # the noise of a count matters less on more rows
_MOST_DETERMINED = 0.5  # of the rows. Beyond, the rest would drown in the noise of the bands' counts


class Counts:
    """`decays` have a row for each target. Small problems are counted exactly."""

    def __init__(self, system: System, seed: int) -> None:
        self._system, self._backend, self._xp, self._seed = system, system.backend, system.backend.xp, seed
        self._n_probes = int(np.clip(_ROWS_FOR_ONE_PROBE // len(system.roots), 1, _MOST_PROBES))

    def determined(self, decays: Array, progress: Progress) -> Array:
        """Give the diagonal of `(G + diag(decays))^-1 G`.

        The matrix's own diagonal gives that but for the bands' overlap, so a probe measures only the overlap. It is
        scaled so that neither a strong band's errors swamp a weak band's small count, nor the other way round.
        """
        system = self._system
        if system.is_direct(decays.shape[0]):
            return system.determined(decays)
        decays, signs = self._for_each_probe(decays, self._signs)
        inverse = system.inverse_diagonal(decays)
        probes = self._xp.sqrt(decays * inverse) * signs
        right = system.times(probes) - system.diagonal * probes
        probed = system.improved(decays, right, _TOLERANCE, _MOST_STEPS, progress)
        return self._means(system.diagonal * inverse + probes * probed.x)

    def freedom(self, decays: Array, determined: Floats, progress: Progress) -> Floats:
        """Count the rows that are left. Where they are few, it is by the cost that remains in a fit to pure noise."""
        system, count = self._system, len(self._system.roots) - self._system.has_intercept
        if system.is_direct(len(determined)) or determined.max() < _MOST_DETERMINED * count:
            return np.asarray(count - determined)
        decays, right = self._for_each_probe(decays, self._noises)
        x, residual = system.improved(decays, right, _TOLERANCE, _MOST_STEPS, progress, whole=1)
        measured = count * (1 - self._backend.get(self._means(self._xp.vecdot(x, right + residual))))
        return np.where(determined < _MOST_DETERMINED * count, count - determined, measured)

    def _for_each_probe(self, decays: Array, probes: Array) -> tuple[Array, Array]:
        turns, put = np.arange(decays.shape[0] * self._n_probes), self._backend.put
        decays = self._xp.astype(decays, self._xp.float32, copy=False)
        return self._xp.take(decays, put(turns // self._n_probes), axis=0), self._xp.take(
            probes, put(turns % _PROBES), axis=0
        )

    def _means(self, by_probe: Array) -> Array:
        shape = (by_probe.shape[0] // self._n_probes, self._n_probes, *by_probe.shape[1:])
        return self._xp.mean(self._xp.reshape(by_probe, shape), axis=1)

    @cached_property
    def _signs(self) -> Array:
        signs = np.random.default_rng([self._seed, 21]).choice([-1, 1], (_PROBES, self._system.size))
        return self._backend.put(signs.astype(np.float32))

    @cached_property
    def _noises(self) -> Array:
        """The right sides of targets that are pure noise."""
        system, backend = self._system, self._backend
        signs = np.random.default_rng([self._seed, 22]).choice([-1.0, 1.0], (_PROBES, len(system.roots)))
        signs -= np.outer(signs @ system.roots, system.roots) * system.has_intercept
        noises = backend.put((signs / np.linalg.norm(signs, axis=1, keepdims=True)).astype(backend.dtype))
        return self._xp.astype(noises @ system.design(), self._xp.float32)
