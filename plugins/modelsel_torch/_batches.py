"""Rows as tensors or from a loader, in batches on the module's device."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset, RandomSampler

import modelsel as ms
from modelsel_torch._clock import Clock
from modelsel_torch._modules import Inputs, map_inputs

Rows = tuple[Any, Any] | Mapping[str, Any] | Iterable[Any]

_MOST_BATCHES_TO_SCAN = 2000  # a sample is drawn from these, so that an endless loader is no harm
_SHARES_TO_SCAN = {"train": 0.1, "validation": 0.3}  # of a time limit, by when each scan must end


class Batch(NamedTuple):
    """Some rows for the module. `weights` has an entry for each row, and `offset` is added to the outputs."""

    inputs: Inputs
    targets: Tensor
    weights: Tensor | None = None
    offset: Tensor | None = None

    def take(self, rows: Tensor) -> "Batch":
        def select(tensor: Tensor) -> Tensor:
            return tensor.index_select(0, rows.to(tensor.device))

        return Batch._make(each if each is None else map_inputs(select, each) for each in self)

    def head(self, n_rows: int) -> "Batch":
        return self.take(torch.arange(min(n_rows, len(self.targets))))


class Source(ABC):
    """Rows that come in batches, in the device and precision of `like`. Shuffling uses PyTorch's global generator.

    Attributes:
        has_labels: Whether the batches are dicts with `labels`, and not pairs.
        relabel: Turns a batch's labels into the targets of its outputs.
    """

    def __init__(self, name: str, like: Tensor) -> None:
        self.name, self._device, self._dtype = name, like.device, like.dtype
        self.has_labels = False
        self.relabel: Callable[[Batch], Batch] = lambda batch: batch

    @property
    @abstractmethod
    def n_rows(self) -> int:
        """The number of rows: exact for tensors, and otherwise an estimate."""

    @abstractmethod
    def first(self) -> Batch:
        """A batch to try the module on."""

    @abstractmethod
    def epoch(self) -> Iterator[Batch]: ...

    @abstractmethod
    def sample(self, n_rows: int, clock: Clock) -> list[Batch]:
        """Draw about `n_rows` random rows, or all if they are fewer."""

    def stream(self) -> Iterator[Batch]:
        while True:
            is_empty = True
            for batch in self.epoch():
                is_empty = False
                yield batch
            if is_empty:
                raise _used_up(self.name)

    def placed(self, batch: Batch) -> Batch:
        def place(tensor: Tensor) -> Tensor:
            # The cast comes first, since Apple's GPUs hold no float64.
            return tensor.to(self._dtype if tensor.is_floating_point() else None).to(self._device)

        targets, weights, offset = (
            each if each is None or self._device.type == "cpu" else place(each) for each in batch[1:]
        )
        assert targets is not None
        return self.relabel(Batch(map_inputs(place, batch.inputs), targets, weights, offset))

    def checked(self, pair: object) -> Batch:
        if isinstance(pair, Mapping):
            if "labels" not in pair:
                raise ms.InputError(
                    f"A batch of {self.name} that is one dict needs the key 'labels', but it has {list(pair)}."
                )
            self.has_labels = True
            pair = {key: each for key, each in pair.items() if key != "labels"}, pair["labels"]
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            found = f"{len(pair)} items" if isinstance(pair, tuple | list) else f"a {type(pair).__name__}"
            raise ms.InputError(
                f"Each batch of {self.name} must be a pair of inputs and targets, not {found}. "
                "One dict with labels will do too."
            )
        given, targets = pair[0], self._tensor(pair[1], "targets")
        given = (
            dict(given) if isinstance(given, Mapping) else tuple(given) if isinstance(given, list) else given
        )

        for key, value in given.items() if isinstance(given, dict) else ():
            self._tensor(value, f"inputs {key!r}")

        def check(value: Tensor) -> Tensor:
            if len(tensor := self._tensor(value, "inputs")) != len(targets):
                raise ms.InputError(
                    f"{self.name} has {len(tensor)} rows of inputs, but {len(targets)} of targets. "
                    "The rows must lie along the first axis."
                )
            return tensor

        return Batch(map_inputs(check, given), targets)

    def _tensor(self, value: object, what: str) -> Tensor:
        tensor = (
            torch.tensor(value) if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" else value
        )
        if not isinstance(tensor, Tensor) or not tensor.ndim:
            found = (
                "a single number"
                if isinstance(tensor, Tensor)
                else f"{'an' if isinstance(value, int) else 'a'} {type(value).__name__}"
            )
            raise ms.InputError(f"The {what} of {self.name} must be a tensor of rows, not {found}.")
        if tensor.device not in (self._device, torch.device("cpu")):
            raise ms.InputError(
                f"The {what} of {self.name} are on the device {tensor.device}, but the module is on {self._device}."
            )
        if tensor.is_floating_point() and not tensor.isfinite().all():
            raise ms.InputError(f"The {what} of {self.name} hold NaN or infinity.")
        return tensor.detach()


class Tensors(Source):
    def __init__(self, name: str, like: Tensor, rows: object, batch_size: int) -> None:
        super().__init__(name, like)
        self._rows, self.batch_size = rows if isinstance(rows, Batch) else self.checked(rows), batch_size
        if not self.n_rows:
            raise ms.InputError(f"{name} is empty.")

    @property
    def n_rows(self) -> int:
        return len(self._rows.targets)

    def first(self) -> Batch:
        return self.placed(self._rows.head(2))

    def epoch(self) -> Iterator[Batch]:
        """Shuffle the rows into batches of nearly equal size, so that no row counts more than another."""
        parts = torch.randperm(self.n_rows).tensor_split(math.ceil(self.n_rows / self.batch_size))
        return (self.placed(self._rows.take(rows)) for rows in parts)

    def sample(self, n_rows: int, clock: Clock) -> list[Batch]:
        return list(islice(self.epoch(), math.ceil(n_rows / self.batch_size)))


class Loader(Source):
    """Rows from a loader, which each epoch reads anew so that its shuffling and augmentation hold."""

    def __init__(self, name: str, like: Tensor, batches: Iterable[Any]) -> None:
        super().__init__(name, like)
        self._batches, self._n_scanned = batches, 0
        if (first := next(self._unplaced(), None)) is None:
            raise ms.InputError(f"{name} is empty: its loader gives no batch.")
        self._first = first

    @property
    def n_rows(self) -> int:
        try:
            return len(self._batches) * len(self._first.targets)  # type: ignore[arg-type]
        except TypeError:
            return self._n_scanned

    def first(self) -> Batch:
        return self.placed(self._first.head(2))

    def epoch(self) -> Iterator[Batch]:
        return map(self.placed, self._unplaced())

    def _unplaced(self) -> Iterator[Batch]:
        return (batch for batch in map(self.checked, self._batches) if len(batch.targets))

    def sample(self, n_rows: int, clock: Clock) -> list[Batch]:
        """Sample batches by a reservoir, since the loader may give its rows sorted by class."""
        size, self._n_scanned = math.ceil(n_rows / len(self._first.targets)), 0
        kept: list[Batch] = []
        is_shuffled = isinstance(getattr(self._batches, "sampler", None), RandomSampler)
        scanned = islice(self.epoch(), size if is_shuffled else max(size, _MOST_BATCHES_TO_SCAN))
        for number, batch in enumerate(scanned):
            self._n_scanned += len(batch.targets)
            if number < size:
                kept.append(batch)
            elif (place := int(torch.randint(number + 1, ()))) < size:
                kept[place] = batch
            if not clock.left(_SHARES_TO_SCAN[self.name]):
                break
        if not kept or next(self.epoch(), None) is None:
            raise _used_up(self.name)
        return kept


def source_of(rows: Rows, name: str, like: Tensor, batch_size: int) -> Source:
    is_two = isinstance(rows, tuple | list) and len(rows) == 2
    if isinstance(rows, Mapping) or (
        is_two and not all(isinstance(each, tuple | list | Mapping) for each in rows)
    ):
        return Tensors(name, like, rows, batch_size)
    if isinstance(rows, Iterator):
        raise _used_up(name)
    is_unbatched = isinstance(rows, Dataset | IterableDataset | Tensor | np.ndarray | str)
    if is_unbatched or not isinstance(rows, Iterable):
        raise ms.InputError(f"{name} must be a pair of tensors or a DataLoader, not a {type(rows).__name__}.")
    return Loader(name, like, rows)


def _used_up(name: str) -> ms.InputError:
    return ms.InputError(
        f"{name} can be read only once, as an iterator can, but it is needed many times. Pass a DataLoader that "
        "starts again, or a list of batches."
    )
