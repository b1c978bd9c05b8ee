"""One pass through a module, layer by layer, in which each layer can be changed before the next one is measured.

Each batch has two calls under way: the teacher's, which gives a layer's wanted outputs, and the student's, which
gives its present inputs. A call runs in a greenlet, and waits inside a hook until its layer is done. So any module
can be swept without knowing its blocks, every layer runs twice in all, and only one layer's moments are held.
"""

from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import torch
from greenlet import getcurrent, greenlet
from torch import Tensor, nn

from modelsel_torch._arrays import Bools
from modelsel_torch._batches import Batch
from modelsel_torch._clock import Clock
from modelsel_torch._modules import Inputs, call, map_inputs, numbers_in
from modelsel_torch._pruning.layers import (
    as_weight,
    by_position,
    called_mixers,
    features,
    matrix_of,
    mixer_of,
    replace,
)

_ROWS_PER_FEATURE, _FEWEST_BATCHES = 100, 4  # more add little
_MOST_NUMBERS_WAITING = 2**26
_SHARE_OF_THE_TIME = 0.95


class Moments(NamedTuple):
    """Means over the positions that a layer meets. Where the layer has a bias, they are taken about the centre.

    Attributes:
        gram: Of the features, with the shape (features, features).
        missing: Of what the outputs lack times the features, with the shape (outputs, features).
        centre, shortfall: The mean features, and what the outputs lack on average.
    """

    gram: Tensor
    missing: Tensor
    centre: Tensor
    shortfall: Tensor
    n_rows: int


class _Walk(greenlet):  # type: ignore[misc]
    """One call of a module. It waits at the layer `at`, with that layer's inputs or outputs as `value`."""

    def __init__(self, module: nn.Module, inputs: Inputs, is_teacher: bool) -> None:
        super().__init__(partial(call, module, inputs))
        self.is_teacher, self.passed = is_teacher, set[str]()
        self.at, self.value = "", torch.empty(0)

    def reaches(self, name: str, later: set[str]) -> bool:
        """Go on to that layer, unless the call skips it and comes to a later one."""
        while not self.dead and not (self and (self.at == name or self.at in later)):
            self.switch()
        return not self.dead and self.at == name


def _wait(name: str, _: nn.Module, given: tuple[Tensor, ...], outputs: Tensor | None = None) -> None:
    walk = getcurrent()
    if (
        isinstance(walk, _Walk)
        and walk.is_teacher == (outputs is not None)
        and given
        and name not in walk.passed
    ):
        walk.passed.add(name)
        walk.at, walk.value = name, given[0] if outputs is None else outputs
        device = walk.value.device.type
        casts = torch.is_autocast_enabled(device)  # the module's own autocast must not reach the other calls
        torch.set_autocast_enabled(device, False)
        walk.parent.switch()
        torch.set_autocast_enabled(device, casts)


def sweep(
    teacher: nn.Module,
    student: nn.Module,
    names: Sequence[str],
    batches: Sequence[Batch],
    clock: Clock,
    kept: Mapping[str, Bools] | None = None,
) -> Generator[tuple[str, Moments | None], None, None]:
    """Yield each layer's moments, in the order of `names`, which is that of the calls.

    None says that no row came to the layer, or that the time is up. The two modules may be one, since the teacher has
    passed a layer before it is changed. `kept` says which of the teacher's outputs the student's layers have.
    """
    inputs = _affordable(teacher, names, [each.inputs for each in batches])
    walks = [(_Walk(teacher, each, True), _Walk(student, each, False)) for each in inputs]
    with ExitStack() as stack:
        for name in names:
            stack.enter_context(teacher.get_submodule(name).register_forward_hook(partial(_wait, name)))
            stack.enter_context(student.get_submodule(name).register_forward_pre_hook(partial(_wait, name)))
        for walk in (each for pair in walks for each in pair):
            stack.callback(walk.throw)
        for number, name in enumerate(names, 1):
            sums, later = _Sums(student.get_submodule(name)), set(names[number:])
            for batch, (ahead, behind) in enumerate(walks if clock.left(_SHARE_OF_THE_TIME) else ()):
                if ahead.reaches(name, later) & behind.reaches(name, later) and not sums.has_enough:
                    wanted = by_position(ahead.value, mixer_of(teacher.get_submodule(name)))
                    wanted = wanted[:, torch.tensor(kept[name])] if kept and name in kept else wanted
                    sums.add(behind.value, wanted, _unpadded(inputs[batch]))
            yield name, sums.moments()
            clock.tick()


def adopt(layer: nn.Module, matrix: Tensor, moments: Moments) -> None:
    """Give the layer these weights, and the bias that then brings its outputs to the teacher's mean."""
    if (bias := cast(Tensor | None, layer.bias)) is not None:
        replace(layer, "bias", bias + moments.shortfall - (matrix - matrix_of(layer)) @ moments.centre)
    replace(layer, "weight", as_weight(layer, matrix))


def _affordable(module: nn.Module, names: Sequence[str], inputs: list[Inputs]) -> list[Inputs]:
    """The first batches, as many as can wait at the widest layer."""
    row = map_inputs(lambda each: each[:1], inputs[0])
    widths = called_mixers(module, row)
    per_number = max((widths.get(name, 0) for name in names), default=0) / numbers_in(row)
    sizes = per_number * np.cumsum([numbers_in(each) for each in inputs])
    return inputs[: max(int(np.searchsorted(sizes, _MOST_NUMBERS_WAITING)), 1)]


def _unpadded(inputs: Inputs) -> Tensor | None:
    mask = inputs.get("attention_mask") if isinstance(inputs, dict) else None
    return None if mask is None else mask.flatten() > 0


class _Sums:
    def __init__(self, layer: nn.Module) -> None:
        self._layer, self._matrix, self._bias = layer, matrix_of(layer), cast(Tensor | None, layer.bias)
        (n_outputs, size), zeros = self._matrix.shape, self._matrix.new_zeros
        self._gram, self._cross = zeros(size, size), zeros(n_outputs, size)
        self._features, self._outputs, self._origins = (
            zeros(size),
            zeros(n_outputs),
            (zeros(size), zeros(n_outputs)),
        )
        self._n_rows, self._n_batches = 0, 0

    @property
    def has_enough(self) -> bool:
        return self._n_batches >= _FEWEST_BATCHES and self._n_rows >= _ROWS_PER_FEATURE * len(self._gram)

    def add(self, given: Tensor, wanted: Tensor, counts: Tensor | None) -> None:
        rows = features(self._layer, given)
        if len(rows) != len(wanted) or not len(rows):  # the two calls have sent other tokens to this expert
            return
        if counts is not None and len(counts) == len(rows):
            rows, wanted = rows[counts], wanted[counts]
        if self._bias is not None and not self._n_rows:  # a large mean would take the digits of the variance
            self._origins = rows.mean(0).to(self._gram), wanted.mean(0).to(self._gram)
        rows, wanted = rows - self._origins[0], wanted - self._origins[1]
        half = len(self._gram) // 2  # the upper right quarter is a mirror image
        self._gram[:, :half].addmm_(rows.T, rows[:, :half])
        self._gram[half:, half:].addmm_(rows[:, half:].T, rows[:, half:])
        self._cross.addmm_(wanted.T, rows)
        self._features += rows.sum(0)
        self._outputs += wanted.sum(0)
        self._n_rows, self._n_batches = self._n_rows + len(rows), self._n_batches + 1

    def moments(self) -> Moments | None:
        if not self._n_rows:
            return None
        half = len(self._gram) // 2
        self._gram[:half, half:] = self._gram[half:, :half].T
        gram, cross, centre, wanted = (
            each.div_(self._n_rows) for each in (self._gram, self._cross, self._features, self._outputs)
        )
        if self._bias is not None:
            gram.addr_(centre, centre, alpha=-1)
            cross.addr_(wanted, centre, alpha=-1)
            centre, wanted = centre + self._origins[0], wanted + self._origins[1] - self._bias
        missing = cross.addmm_(self._matrix, gram, alpha=-1)
        return Moments(gram, missing, centre, wanted - self._matrix @ centre, self._n_rows)
