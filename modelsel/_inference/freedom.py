"""Satterthwaite's degrees of freedom, for estimates whose variance rests on the estimated variances of groups."""

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, Matrix, issparse

MOST_BIAS = 0.75


@attrs.frozen(eq=False)
class Freedom:
    """How the plain weights' covariance changes along directions in which the variances have independent errors of 1.

    Attributes:
        positions: Those of the plain weights.
        changes: Shaped (directions, plain weights, plain weights).
        scales: The share by which every variance also grows along each direction, through the dispersion.
        shifts: How far the restricted likelihood's maximum lies along each, if the variances maximize the full one.
        spans: The first position of each run of random effects, and the one after its last.
    """

    positions: Ints
    changes: Floats
    scales: Floats
    shifts: Floats
    spans: Ints

    def of(self, rows: Matrix, variances: Floats) -> tuple[Floats, Floats]:
        """Give the degrees of freedom of `rows @ weights`, and the factor by which its variance is too small."""
        plain = rows[:, self.positions]
        plain = plain.toarray() if issparse(plain) else np.asarray(plain)
        is_random = self.spans.searchsorted(np.arange(rows.shape[1]), "right") % 2
        # The effect of a known level makes up for whatever the groups' variance leaves open.
        plain = plain * (abs(rows) @ is_random == 0)[:, None]
        changes = (
            np.einsum("jia,ia->ij", plain @ self.changes, plain) / variances.clip(1e-300)[:, None]
            + self.scales
        )
        rest = 1 - np.clip(changes @ self.shifts, 0, MOST_BIAS)
        return np.maximum(2 * rest / np.square(changes).sum(axis=1).clip(1e-12), 1), 1 / rest
