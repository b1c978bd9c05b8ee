"""Training rows that are read through a partition."""

from functools import cached_property
from itertools import combinations_with_replacement

import attrs
import numpy as np
from scipy.sparse import csr_array, kron

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._linalg.arrowhead import Arrowhead
from modelsel._linalg.centred_rows import CentredRows
from modelsel._linalg.stacks import as_blocks
from modelsel._objective.sample import Sample
from modelsel._solvers.elimination.partition import Partition


class PartitionedSample(Sample):
    """A sample whose full columns are multiplied by BLAS, and whose Gram matrices are arrowheads."""

    def __init__(self, partition: Partition, rows: Ints, centre: Floats | None = None) -> None:
        super().__init__(partition.task, rows, centre, is_copied=False)
        self.partition = partition
        self._latest: tuple[Floats, Arrowhead] | None = None

    @cached_property
    def design(self) -> CentredRows:
        return _PartitionedDesign(self.task.features, self.rows, self.centre, partition=self.partition)

    def gram(self, weights: Floats) -> Arrowhead:
        """Return the Gram matrix of the centred rows. The latest is kept, since the next fit starts there."""
        latest = self._latest
        if latest is None or not np.array_equal(latest[0], weights):
            self._latest = latest = weights, self.partition.gram(self.rows, weights)
        return latest[1]

    def grams(self, curvature: Floats) -> Matrix:
        """Give the sparse Hessian over the weights of several outputs."""
        blocks = as_blocks(curvature)
        units, parts = np.eye(blocks.shape[1]), []
        for j, k in combinations_with_replacement(range(len(units)), 2):
            pair = np.maximum(np.outer(units[j], units[k]), np.outer(units[k], units[j]))
            parts.append(kron(self.gram(blocks[:, j, k]).as_sparse(), csr_array(pair), format="csr"))
        return csr_array(sum(parts[1:], parts[0]))


@attrs.frozen(eq=False, slots=False)
class _PartitionedDesign(CentredRows):
    partition: Partition = attrs.field(kw_only=True)

    def whole_times(self, columns: Floats) -> Floats:
        return self.partition.times(columns, self.centre)

    def whole_transposed_times(self, columns: Floats) -> Floats:
        return self.partition.transposed_times(columns, self.centre)
