"""How each member that has a model was chosen, as JSON."""

from collections.abc import Iterator, Sequence

import numpy as np

from modelsel._interfaces.loss import Loss
from modelsel._prediction.predictor import Member, Predictor
from modelsel._saving.arrays import Json, floats
from modelsel._saving.values import read_value, write_value
from modelsel._search.result import Details, Result, details_of
from modelsel._search.step import Status, Step


def write_search(result: Result) -> Json:
    details, frequency = details_of(result), result.selection_frequency
    return {
        "status": result.status.value,
        "notes": details.notes,
        "inputs": details.n_inputs,
        "flat": details.is_flat,
        "kappa_names": result.kappa_names,
        "kappa": result.kappa.tolist(),
        "validation_error": write_value(result.validation_error),
        "effective_parameters": write_value(result.effective_parameters),
        "evaluations": result.evaluations,
        "seconds": result.seconds,
        "selection_frequency": None if frequency is None else frequency.tolist(),
        "history": list(_write_steps(result.history)),
    }


def read_searches(written: list[Json], predictor: Predictor) -> list[Result]:
    members, has_offset = (
        [each for each in predictor.members if each.model is not None],
        bool(predictor.design.offsets),
    )
    return [_read_search(*pair, predictor.loss, has_offset) for pair in zip(written, members, strict=True)]


def _read_search(written: Json, member: Member, loss: Loss, has_offset: bool) -> Result:
    assert member.model is not None
    return Result(
        status=Status(written["status"]),
        kappa_names=tuple(written["kappa_names"]),
        kappa=floats(written["kappa"]),
        validation_error=read_value(written["validation_error"]),
        effective_parameters=read_value(written["effective_parameters"]),
        evaluations=written["evaluations"],
        seconds=written["seconds"],
        history=tuple(_read_steps(written["history"], len(member.weights))),
        selection_frequency=written["selection_frequency"] and floats(written["selection_frequency"]),
        weights=member.weights,
        mask=member.mask,
        details=Details(
            model=member.model,
            loss=loss,
            n_inputs=written["inputs"],
            is_flat=written["flat"],
            notes=tuple(written["notes"]),
            has_offset=has_offset,
        ),
    )


def _write_steps(history: Sequence[Step]) -> Iterator[Json]:
    """Write only what changed since the last step, or a pruning path would grow with the square of the weights."""
    for before, step in zip([None, *history], history, strict=False):
        yield {
            "strategy": step.strategy,
            "score": write_value(step.score),
            "validation_error": write_value(step.validation_error),
            "standard_error": write_value(step.standard_error),
            "evaluations": step.evaluations,
            "seconds": step.seconds,
            "kappa": None if before and np.array_equal(before.kappa, step.kappa) else step.kappa.tolist(),
            "flipped": np.flatnonzero(step.mask != (before.mask if before else True)).tolist(),
        }


def _read_steps(steps: list[Json], n_weights: int) -> Iterator[Step]:
    kappa, mask = np.zeros(0), np.ones(n_weights, dtype=bool)
    for step in steps:
        kappa = kappa if step["kappa"] is None else floats(step["kappa"])
        mask = mask ^ np.isin(np.arange(n_weights), step["flipped"])
        yield Step(
            strategy=step["strategy"],
            score=read_value(step["score"]),
            validation_error=read_value(step["validation_error"]),
            standard_error=read_value(step["standard_error"]),
            evaluations=step["evaluations"],
            seconds=step["seconds"],
            kappa=kappa,
            mask=mask,
        )
