"""Running the candidates of a blend: side by side, within the time, and without letting one spoil the others."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from threading import Event
from typing import TypeVar

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError, ModelselError
from modelsel._interfaces.quoting import Quoting
from modelsel._learners.constant import constant_trial
from modelsel._learners.entries import FALLBACK, Entry, Variant
from modelsel._learners.learnt import Learnt
from modelsel._learners.rows import TrainingRows, show, with_rivals
from modelsel._runtime.deadline import BudgetSpent, is_out_of_time, seconds_left, time_limit
from modelsel._runtime.threads import crew_size, lending_the_core, map_on_threads
from modelsel._search.step import Status

_Answer = TypeVar("_Answer")

_SHARE_TO_VALIDATE = 0.75  # of the time that is left: the final fits take the rest
_MOST_HURRY = 4.0  # a candidate with a smaller part of its cost than one in so many gets nowhere
_SLACK = 3.0  # on a candidate's cost, which is only rough
_WORK_TO_VALIDATE = 0.85  # for the progress bar


class Trials:
    """Keeps the `status` of one fit, and what became of the candidates that were left out."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.status, self._entries, self._notes = Status.CONVERGED, entries, dict[Entry, str]()

    @property
    def notes(self) -> list[str]:
        return [self._notes[entry] for entry in self._entries if entry in self._notes]

    def costs(self, rows: TrainingRows, entries: Sequence[Entry]) -> dict[Entry, float]:
        """Ask each candidate for its cost, and leave out those that do not suit the rows."""
        costs = {}
        for entry in entries:
            with self._guarding(entry):
                if math.isfinite(cost := entry.cost(rows)):
                    costs[entry] = cost
                elif entry.is_named:
                    takes_none = rows.offset is not None and not entry.candidate.accepts_offset
                    reason = "takes no exposure or offset" if takes_none else "does not suit these rows"
                    self._notes[entry] = f"The candidate {entry.name} {reason}."
        return costs

    def validate(self, rows: TrainingRows, costs: dict[Entry, float]) -> list[Variant]:
        """Divide the time by the costs. Where it is short, the candidates that were listed last give way."""
        end, entries = time.perf_counter() + _SHARE_TO_VALIDATE * seconds_left(), list(costs)
        found, done = [list[Variant]() for _ in entries], [Event() for _ in entries]

        def rivals(number: int) -> list[Floats]:
            with lending_the_core():
                for each in done[:number]:
                    each.wait()
            return [each.outputs for own in found[:number] for each in own if not each.is_constant]

        def attempt(number: int) -> None:
            cost, planned = costs[entry := entries[number]], sum(costs[each] for each in entries[number:])
            left = end - time.perf_counter()
            try:
                if cost > _MOST_HURRY * left:
                    return self._ran_out_of_time(entry)
                show(rows, f"trying {entry.name}", _WORK_TO_VALIDATE * (1 - planned / sum(costs.values())))
                seconds = min(max(_SLACK * cost, crew_size() * left * cost / planned), left)
                with time_limit(time.perf_counter() + seconds), with_rivals(partial(rivals, number)):
                    self._collect(entry, rows, found[number])
            finally:
                done[number].set()

        _in_turn(attempt, entries)
        return sorted((each for own in found for each in own), key=lambda each: not each.is_constant)

    def finish(self, rows: TrainingRows, variants: Sequence[Variant]) -> list[Learnt | None]:
        """Train the variants on all rows. None stands for one that failed."""

        def attempt(number: int) -> Learnt | None:
            entry, done = variants[number].entry, number / len(variants)
            show(rows, f"training {entry.name}", _WORK_TO_VALIDATE + (1 - _WORK_TO_VALIDATE) * done)
            with self._guarding(entry):
                return variants[number].finish()
            return None

        return _in_turn(attempt, [each.entry for each in variants])

    def _collect(self, entry: Entry, rows: TrainingRows, variants: list[Variant]) -> None:
        with self._guarding(entry):
            if entry.name == FALLBACK:
                variants.append(Variant(entry, *constant_trial(rows), is_constant=True))
            variants.extend(entry.variants(rows))
        if entry in self._notes and any(not each.is_constant for each in variants):
            self._notes[entry] = f"The candidate {entry.name} could not try all of its variants."

    @contextmanager
    def _guarding(self, entry: Entry) -> Iterator[None]:
        """Drop a candidate that runs out of time or refuses the rows, and a plugin's that fails. Our own bugs raise."""
        dropping = InputError if type(entry.candidate).__module__.startswith("modelsel.") else Exception
        try:
            yield
        except BudgetSpent:
            self._ran_out_of_time(entry)
        except dropping as error:
            reason = str(error) if isinstance(error, ModelselError) else f"{type(error).__name__}: {error}"
            told = f"The candidate {entry.name} failed, and was dropped."
            self._notes[entry] = Quoting(f"{told} {reason}", told)
        if is_out_of_time():
            self.status = Status.BUDGET

    def _ran_out_of_time(self, entry: Entry) -> None:
        self._notes[entry] = f"There was too little time for the candidate {entry.name}."
        self.status = Status.BUDGET


def _in_turn(work: Callable[[int], _Answer], entries: Sequence[Entry]) -> list[_Answer]:
    """Call `work` with the number of each entry. Neighbours that allow it run side by side."""
    answers = list[_Answer]()
    for is_safe, neighbours in groupby(range(len(entries)), lambda number: entries[number].is_thread_safe):
        numbers = list(neighbours)
        answers += map_on_threads(work, numbers) if is_safe else map(work, numbers)
    return answers
