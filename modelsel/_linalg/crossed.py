"""A factor for large groupings that cross, whose Cholesky factor would be dense.

The first grouping is eliminated. What that leaves of the others is scaled to a unit diagonal, and solved by conjugate
gradients. Its inverse's entries (Hutchinson, 1989) and its determinant (Ubaru, Chen and Saad, 2017) come from fixed
random probes, which only have to measure how it differs from the identity.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.sparse import block_array, block_diag, csr_array, diags_array, eye_array, vstack

from modelsel._interfaces.arrays import Bools, Floats, Ints, Matrix
from modelsel._linalg.arrowhead import Arrowhead
from modelsel._linalg.columns import row_slices
from modelsel._linalg.eliminated import Eliminated, diagonalized, inverted
from modelsel._linalg.mixed import Mixed, scaled_columns, scaled_rows

_PROBES = 16
_RESIDUAL, _ROUGH_RESIDUAL = 1e-8, 1e-4  # the second is for the probes, whose own noise is larger
_MOST_PRODUCTS = 3000


def factor_of(matrix: Arrowhead, added: Floats, kept: Bools) -> Eliminated:
    return (Crossed if matrix.order.stages else Eliminated)(matrix, added, kept)


class Crossed(Eliminated):
    """Here `W shaft W'` is diagonal only over the first grouping. The pivots are its diagonal."""

    def log_determinant(self) -> float:
        _, _, steps, ratios = self._probed
        total = 0.0
        for own, following in zip(steps.T, ratios.T, strict=True):
            if count := np.count_nonzero(
                own
            ):  # the coefficients of conjugate gradients give Lanczos's matrix
                own, following = own[:count], following[: count - 1]
                diagonal = 1 / own + np.append(0, following / own[:-1])
                values, vectors = eigh_tridiagonal(diagonal, np.sqrt(following) / own[:-1])
                total += np.square(vectors[0]) @ (np.log(values) - values + 1)  # the mean of the values is 1
        return super().log_determinant() + total * int(np.count_nonzero(self._scale)) / _PROBES

    def _diagonalize(self, matrix: Arrowhead, diagonal: Floats, kept: Bools) -> tuple[Matrix, Floats]:
        order, size, stages = matrix.order, len(diagonal), []
        for first, end in pairwise([0, *order.stages, len(order.blocks)]):
            span = slice(order.spans[first].start, order.spans[end - 1].stop)
            links = [each[:, span.start :] for each in matrix.links[first : end - 1]]
            W, inverse = diagonalized(links, diagonal[span], kept[span])
            stages.append((eye_array(len(inverse), format="csr") if W is None else W, inverse))
        (W, inverse), others = stages[0], csr_array(block_diag([W for W, _ in stages[1:]], format="csr"))
        self._first = count = len(inverse)
        later = matrix.links[order.stages[0] - 1 :]
        lower = vstack([csr_array((x.data, x.indices, x.indptr), (x.shape[0], size)) for x in later], "csr")
        among, is_kept = lower[:, count:], diags_array(1.0 * kept[count:])
        among = csr_array(others @ is_kept @ (among + among.T + diags_array(diagonal[count:])) @ others.T)
        left = csr_array(others @ lower[:, :count] @ W.T)
        rest = inverted(among.diagonal() - left.power(2) @ inverse, kept[count:])
        self._scale = scale = np.sqrt(rest)
        self._among = scaled_rows(scaled_columns(among, scale), scale)
        self._left = scaled_rows(scaled_columns(left, np.sqrt(inverse)), scale)
        whole = block_array([[W, None], [scaled_columns(left, -inverse) @ W, others]], format="csr")
        return whole, np.concatenate([inverse, rest])

    def _divided(self, columns: Floats) -> Floats:
        divided, scale = super()._divided(columns), self._scale[:, None]
        right = scale * columns[self._first :].reshape(len(scale), -1)
        solution = scale * self._iterated(right, _RESIDUAL)[0]
        divided[self._first :] = solution.reshape(divided[self._first :].shape)
        return divided

    def _through_shaft(self) -> Floats:
        product = self.coupling.transposed_times(self._divided_coupling.dense)
        return (product + product.T) / 2

    @cached_property
    def _divided_coupling(self) -> Mixed:
        return Mixed.of_dense(self._divided(self.coupling.as_dense() * self.in_border))

    def _shaft_entries(self, rows: Ints, columns: Ints) -> Floats:
        left, right = self._sketches
        entries = np.empty(len(rows))
        for part in row_slices(len(rows), 2 * _PROBES):
            i, j = rows[part], columns[part]
            beyond = np.einsum("ij,ij->i", left[i], right[j]) + np.einsum("ij,ij->i", left[j], right[i])
            entries[part] = super()._shaft_entries(i, j) + beyond / (2 * _PROBES)
        return entries

    @cached_property
    def _sketches(self) -> tuple[Floats, Floats]:
        """The mean product of their rows is what the shaft's inverse has beyond the pivots' part."""
        probes, solutions, _, _ = self._probed
        spread = scaled_columns(self.W_columns[:, self._first :], self._scale)
        return spread @ (solutions - probes), spread @ probes

    @cached_property
    def _probed(self) -> tuple[Floats, Floats, Floats, Floats]:
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(self._scale), _PROBES))
        probes *= self._scale[:, None] > 0
        return probes, *self._iterated(probes, _ROUGH_RESIDUAL)

    def _iterated(self, right: Floats, share: float) -> tuple[Floats, Floats, Floats]:
        """Run conjugate gradients on all columns at once. Also give their coefficients, which are 0 once done."""
        solution, residual, direction = np.zeros_like(right), right.copy(), right.copy()
        sizes = np.einsum("ij,ij->j", residual, residual)
        enough, steps, ratios = share**2 * sizes, list[Floats](), list[Floats]()
        while (is_open := sizes > enough).any() and len(steps) < _MOST_PRODUCTS:
            image = self._among @ direction - self._left @ (self._left.T @ direction)
            steps.append(sizes * inverted(np.einsum("ij,ij->j", direction, image), is_open))
            solution += steps[-1] * direction
            residual -= steps[-1] * image
            before, sizes = sizes, np.einsum("ij,ij->j", residual, residual) * (steps[-1] > 0)
            ratios.append(sizes * inverted(before, is_open))
            direction = residual + ratios[-1] * direction
        return solution, *(np.reshape(each, (-1, right.shape[1])) for each in (steps, ratios))  # type: ignore[return-value]
