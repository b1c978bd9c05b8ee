"""The one place that chooses how to train: from what the parts can do, the sizes and the memory."""

import enum
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Ints
from modelsel._objective import memory
from modelsel._objective.coupled import HeldOutSample
from modelsel._objective.gram_sample import GramSample
from modelsel._objective.moments import MomentSource
from modelsel._objective.sample import Sample
from modelsel._objective.softmax_sample import SoftmaxSample
from modelsel._objective.task import Task
from modelsel._runtime.threads import map_on_threads, one_blas_thread
from modelsel._solvers.banded.bands import Bands
from modelsel._solvers.banded.solver import BandedRidge
from modelsel._solvers.dual.kernels import Kernels
from modelsel._solvers.dual.solvers import DualNewton, DualRidge
from modelsel._solvers.elimination.partition import Partition
from modelsel._solvers.elimination.sample import PartitionedSample
from modelsel._solvers.elimination.solvers import EliminationNewton, EliminationRidge
from modelsel._solvers.matrix_free.by_class import NewtonByClass
from modelsel._solvers.matrix_free.solver import BlockwiseNewton, MatrixFreeNewton
from modelsel._solvers.mini_batches import MiniBatches
from modelsel._solvers.newton.solver import Newton
from modelsel._solvers.proximal.solver import ProximalNewton
from modelsel._solvers.ridge import GramRidge
from modelsel._solvers.solver import Solver
from modelsel._solvers.starts import Starts

if TYPE_CHECKING:
    from modelsel._solvers.chunked import ChunkedRows

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")

_MOST_COLUMNS_FOR_ANY_FACTOR = 300  # so few take no time, in whatever form
_FEWEST_CELLS_FOR_MOMENTS = 100_000
_PRODUCTS_PER_STEP = 250  # about what a Newton step takes without the Hessian
_COLUMNS_PER_PRODUCT = 10  # BLAS builds so many columns of a Hessian in the time of one product
_MOST_WEIGHTS_FOR_ANY_HESSIAN = 1000  # BLAS builds it quickly enough, whatever the number of outputs
_MOST_WEIGHTS_WITHOUT_TRAINER = 500  # Newton's method takes seconds, and gives exact gradients in kappa
_FEWEST_CLASSES_FOR_PRODUCTS = 5
_LEAST_WORK_FOR_PRODUCTS = 1e7  # rows times weights squared: a smaller Hessian is built in a millisecond
_LEFT_PER_LEVEL = 4
_MOST_BANDED_WEIGHTS_TO_VALIDATE = 1e5  # the folds take longer than the whole search by the evidence
# For second derivatives, each kappa takes a solve in every fold. So few take no time, and so many too much.
_FEW_KAPPA, _MOST_KAPPA = 50, 200
_SOLVES_PER_FACTOR = 1 / 6  # for each weight
_MOST_LEFT_WITHOUT_FOLDS = 5000  # their factor and its inverse take a few seconds
# A factorization's size cubed, in the time that a solve by products takes for each entry of X.
_FACTOR_WORK_PER_ENTRY = 2e4
_FEWEST_WEIGHTS_FOR_BLAS_THREADS = 1500
_LEAST_WORK_FOR_BLAS_THREADS = 2e7  # rows times weights, where BLAS only multiplies
_LEAST_WORK_FOR_FOLD_THREADS = 3e5  # rows times weights: with less, the threads only wait for Python's lock


class Form(enum.Enum):
    """How the Hessian is held."""

    DENSE = "a matrix with a row per weight"
    DUAL = "a matrix with a row per row of X"
    BANDED = "one matrix that all outputs share, and iteration for the decays of each"
    ELIMINATION = "diagonals for the largest categories, and a matrix with a row for each other weight"
    MATRIX_FREE = "products with vectors"
    ACTIVE_SET = "a matrix with a row per weight that is not 0, or products if those are many"
    BLOCKS = "the matrices along the diagonal that the model gives"
    MINI_BATCHES = "not at all: the model's own trainer takes first-order steps and solves roughly"


class Solvers:
    """Makes the solver for any rows of a task. The solvers share caches, which are filled on first use."""

    def __init__(self, task: Task, bands: Bands | None = None) -> None:
        self._task, self._form = task, form_of(task)
        self.bands = bands or Bands(task)
        parts = [validated for _, validated in task.splits.pairs]
        self._moments = MomentSource(task, parts, any(is_tall(task, len(rows)) for rows in parts))
        self._kernels, self._partition = Kernels(task), Partition(task)
        self._chunked = _chunked_rows(task) if task.data.is_sample else None
        self.starts = self._chunked or Starts(task)

    def over_folds(self, work: Callable[[_Item], _Answer], folds: Sequence[_Item]) -> list[_Answer]:
        """Call `work` for each fold. The folds share each pass over chunked rows, or else the cores if that pays."""
        if self._chunked:
            return self._chunked.together(work, folds)
        task = self._task
        # SciPy's Cholesky factorization holds Python's lock, and is all that these folds do.
        only_factors = is_ridge(task) and self._form in (Form.DENSE, Form.BANDED)
        is_small = len(task.data.rows) * task.n_weights < _LEAST_WORK_FOR_FOLD_THREADS
        if only_factors or is_small or not task.model.is_thread_safe:
            return [work(fold) for fold in folds]
        return map_on_threads(work, folds)

    def sample(self, rows: Ints) -> Sample:
        if self._chunked:
            return self._chunked.sample(rows)
        task = self._task
        if self._form is Form.MATRIX_FREE and _is_softmax_regression(task):
            return SoftmaxSample(task, rows)
        if self._form is not Form.DENSE or not is_ridge(task):
            return Sample(task, rows)
        if is_tall(task, len(rows)):
            return GramSample(task, rows, self._moments)
        # Training reads the moments, so a copy of all rows would cost more than it saves.
        return Sample(task, rows, is_copied=False if len(rows) == len(task.data.X) else None)

    def held_out(self, training: Ints, rows: Ints) -> Sample:
        return HeldOutSample(self._task, training, rows) if self._task.is_coupled else self.sample(rows)

    def solver(self, rows: Ints) -> Solver:
        return self._solver(self._form, rows)

    def _solver(self, form: Form, rows: Ints) -> Solver:
        sample = self.sample(rows)
        match form, is_ridge(self._task):
            case Form.BANDED, _:
                return BandedRidge(sample, self.bands, partial(self._solver, _general_form(self._task), rows))
            case Form.ACTIVE_SET, _:
                return ProximalNewton(sample, self.starts, partial(_active_hessian_pays, self._task))
            case Form.DENSE, True:
                return GramRidge(sample, self._kernels, self._moments)
            case Form.DUAL, True:
                return DualRidge(sample, self._kernels)
            case Form.DENSE, False:
                return Newton(sample, self.starts)
            case Form.DUAL, False:
                return DualNewton(sample, self.starts, self._kernels)
            case Form.ELIMINATION, True:
                return EliminationRidge(PartitionedSample(self._partition, rows), self._kernels)
            case Form.ELIMINATION, False:
                return EliminationNewton(PartitionedSample(self._partition, rows), self.starts)
            case Form.BLOCKS, _:
                return BlockwiseNewton(sample, self.starts)
            case Form.MINI_BATCHES, _:
                return MiniBatches(sample, self.starts)
            case Form.MATRIX_FREE, False if _class_blocks_pay(self._task):
                return NewtonByClass(sample, self.starts)
        return MatrixFreeNewton(sample, self.starts)


def _chunked_rows(task: Task) -> "ChunkedRows":
    from modelsel._solvers.chunked import ChunkedRows  # it imports pandas, which is slow

    return ChunkedRows(task)


def form_of(task: Task) -> Form:
    is_banded = task.bands is not None and not task.splits.is_leave_one_out
    return Form.BANDED if is_banded else _general_form(task)


def _general_form(task: Task) -> Form:
    if task.has_kinks:
        return Form.ACTIVE_SET
    if task.data.is_sample:  # any other form would take a pass over the chunks for each product
        return Form.DENSE
    if _trainer_pays(task):
        return Form.MINI_BATCHES
    if task.has_hessian_blocks and not (task.has_design or task.is_coupled):
        return Form.BLOCKS
    if task.is_sparse:
        return Form.ELIMINATION if _elimination_pays(task) else Form.MATRIX_FREE
    (n_rows, n_columns), regularizer = task.features.shape, task.regularizer
    size, coupled = (n_columns, 1) if is_ridge(task) else (task.n_weights, task.n_outputs)
    has_dual = task.has_design and regularizer.is_quadratic and regularizer.is_separable
    is_wide = n_columns > max(1.2 * n_rows, _MOST_COLUMNS_FOR_ANY_FACTOR)
    if has_dual and (is_wide or not memory.has_room(task, size)) and memory.has_room(task, n_rows * coupled):
        return Form.DUAL
    return Form.DENSE if _hessian_pays(task) and memory.has_room(task, size) else Form.MATRIX_FREE


def is_ridge(task: Task) -> bool:
    """Whether each output is a ridge regression of its own."""
    regularizer = task.regularizer
    uncoupled = regularizer.is_separable or (
        task.n_outputs == 1 and not (task.is_sparse and task.has_sparse_hessian)
    )
    return task.has_design and task.has_constant_hessian and regularizer.is_quadratic and uncoupled


def has_factor(task: Task) -> bool:
    """Whether the solver factors the Hessian. If not, an inverse needs a dense matrix over all weights."""
    return form_of(task) not in (Form.MATRIX_FREE, Form.MINI_BATCHES)


def uses_mini_batches(task: Task) -> bool:
    return form_of(task) is Form.MINI_BATCHES


def validates_cheaply(task: Task) -> bool:
    """Whether to score a choice on the folds although no strategy has used them."""
    return form_of(task) is not Form.BANDED or task.n_weights <= _MOST_BANDED_WEIGHTS_TO_VALIDATE


def starts_from_all_rows(task: Task) -> bool:
    """Whether folds that are given no start begin at a common fit.

    A net's folds then end in like minima, where a weight means the same in each. Short of a minimum, they would still
    remember their validation rows. Over many chunked rows, a pass for one fit costs a fraction of one for all folds.
    """
    if task.model.is_linear:
        return task.data.has_costly_passes and not task.has_constant_hessian
    return not uses_mini_batches(task)


def has_hessian_in_kappa(task: Task) -> bool:
    """Whether the folds' factors give the validation error's second derivatives for about an evaluation's cost."""
    count = len(task.kappa_names)
    is_known = task.model.is_linear and task.is_linear_in_kappa and not task.hyperparameters.size
    if not is_known or not 0 < count <= _MOST_KAPPA:
        return False
    if task.has_constant_hessian and count > max(_FEW_KAPPA, _SOLVES_PER_FACTOR * task.n_weights):
        return False  # an evaluation is only the factorizations
    if task.data.has_costly_passes and not task.has_constant_hessian:  # they would take a pass of their own
        return False
    form = form_of(task)
    has_moments = form is Form.DENSE and is_ridge(task) and is_tall(task, len(task.data.rows) // task.n_fits)
    length = task.n_weights + (0 if has_moments else len(task.data.targets) * task.n_outputs)
    return form in (Form.DENSE, Form.DUAL, Form.ELIMINATION) and memory.has_room_for(task, count * length)


def takes_negative_kappa(task: Task) -> bool:
    """Whether the solver can tell if such a cost has a minimum."""
    return (
        is_ridge(task)
        and task.is_linear_in_kappa
        and not task.is_sparse
        and has_factor(task)
        and task.bands is None
    )


def is_tall(task: Task, n_rows: int) -> bool:
    """Whether a quadratic error over so many rows is cheaper from their Gram matrix."""
    n_columns: int = task.features.shape[1]
    return n_rows > 4 * n_columns and n_rows * n_columns >= _FEWEST_CELLS_FOR_MOMENTS


def _trainer_pays(task: Task) -> bool:
    model, regularizer = task.model, task.regularizer
    is_decay = regularizer.is_quadratic and regularizer.is_separable
    if not (task.has_trainer and is_decay) or task.has_design or task.is_coupled:
        return False
    return task.n_weights > _MOST_WEIGHTS_WITHOUT_TRAINER or not (
        model.is_smooth and model.is_double_precision
    )


def _hessian_pays(task: Task) -> bool:
    """Whether building the Hessian costs no more than the products that a step would take without it."""
    size = task.n_weights
    if task.has_constant_hessian and (is_ridge(task) or size <= _PRODUCTS_PER_STEP * _COLUMNS_PER_PRODUCT):
        return True  # it is built only once
    if task.n_outputs >= _FEWEST_CLASSES_FOR_PRODUCTS and _class_blocks_pay(task):
        return len(task.data.rows) * size**2 < _LEAST_WORK_FOR_PRODUCTS
    if not (task.has_design or capabilities.has_own_hessian(task.model)):
        return size <= _PRODUCTS_PER_STEP
    # The Jacobian has a row for each output, except where the outputs share one design matrix.
    columns = size if task.has_design else size * task.n_outputs
    return size <= _MOST_WEIGHTS_FOR_ANY_HESSIAN or columns <= _PRODUCTS_PER_STEP * _COLUMNS_PER_PRODUCT


def _is_softmax_regression(task: Task) -> bool:
    return task.has_design and capabilities.is_softmax(task.loss)


def _class_blocks_pay(task: Task) -> bool:
    """Whether a matrix over the columns for each class is worth building, to shorten the solves by products."""
    if not _is_softmax_regression(task) or task.is_sparse or not task.regularizer.is_separable:
        return False
    n_columns = task.features.shape[1]
    return n_columns <= _MOST_COLUMNS_FOR_ANY_FACTOR and memory.has_room_for(task, task.n_weights * n_columns)


def _active_hessian_pays(task: Task, size: int) -> bool:
    """Whether to factor a Hessian over so many of the weights."""
    if task.data.is_sample:
        return True
    if not task.has_design:  # it is cut from the Hessian over all of them
        return _hessian_pays(task) and memory.has_room(task, task.n_weights)
    most = _MOST_COLUMNS_FOR_ANY_FACTOR if task.is_sparse else _PRODUCTS_PER_STEP * _COLUMNS_PER_PRODUCT
    return size <= most and memory.has_room(task, size)


def _elimination_pays(task: Task) -> bool:
    """Whether factoring what the largest categories leave costs less than the products of a solve."""
    regularizer = task.regularizer
    is_thin = regularizer.is_quadratic and (regularizer.is_separable or task.has_sparse_hessian)
    if not (task.has_design and is_thin) or not (is_ridge(task) or task.n_outputs == 1):
        return False
    block = len(task.elimination_order.shaft)
    left = task.features.shape[1] - block
    # Without a large category, as in text, conjugate gradients need few products.
    pays = left <= _LEFT_PER_LEVEL * block and left**3 <= _FACTOR_WORK_PER_ENTRY * task.features.nnz
    # Without folds, only a factor can tune kappa.
    always = _MOST_COLUMNS_FOR_ANY_FACTOR if task.splits.pairs else _MOST_LEFT_WITHOUT_FOLDS
    return (pays or left <= always) and memory.has_room(task, left)


def blas_threads(task: Task) -> AbstractContextManager[None]:
    """Limit BLAS to one thread, for all but large problems.

    NumPy and SciPy each bring a BLAS whose idle threads spin, so work that alternates between the two
    in short calls is several times slower with threads than without.
    """
    form = form_of(task)
    is_large = task.n_weights >= _FEWEST_WEIGHTS_FOR_BLAS_THREADS and (
        form is Form.DENSE or task.n_weights * len(task.data.rows) >= _LEAST_WORK_FOR_BLAS_THREADS
    )
    if form is Form.ELIMINATION:  # the other weights never reach BLAS
        is_large = len(task.elimination_order.border) >= _FEWEST_WEIGHTS_FOR_BLAS_THREADS
    return nullcontext() if is_large else one_blas_thread()
