"""Removing units, channels, heads and blocks, so that the module's tensors shrink."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import nn

import modelsel as ms
from modelsel_torch._arrays import Floats
from modelsel_torch._pruning.blocks import Block, blocks_of, blocks_to_drop, former_name, without
from modelsel_torch._pruning.choosing import (
    Structure,
    structure_without_obstacles,
    traced_structure,
    with_obstacles,
)
from modelsel_torch._pruning.gates import Gated
from modelsel_torch._pruning.job import Job, Outcome
from modelsel_torch._pruning.layers import n_parameters
from modelsel_torch._pruning.pretrained import follows_its_config, structure_of
from modelsel_torch._pruning.refitting import refitted
from modelsel_torch._pruning.search import Goal, Search
from modelsel_torch._pruning.sizing import Family, narrowest, plan

_WIDE, _ALIGNMENT = 256, 8  # wide matrices multiply faster at a multiple of this


def units_work(
    module: nn.Module, job: Job, remove: float | None, keep_parameters: float | None
) -> Callable[[], Outcome]:
    """Refuse what cannot be done, and return the work."""
    batch = job.data.batches[0].head(2)
    if not follows_its_config(module, batch.inputs):
        structure, blocks = traced_structure(module, batch, job.layers), []
    else:
        structure = structure_of(module, batch.head(1).inputs, job.layers)
        blocks = blocks_of(module) if keep_parameters not in (None, 1) and job.layers is None else []
    if keep_parameters is None:
        return lambda: _narrowed(_search(module, structure, job), structure, job, remove, None)
    most = keep_parameters * n_parameters(module)
    gated = Gated(module, structure.groups, [batch.inputs], adds_biases=not structure.reconfigured)
    _refuse_too_few(gated, structure, blocks, most)
    return partial(_to_parameters, module, structure, blocks, most, job)


def _to_parameters(
    module: nn.Module, structure: Structure, blocks: Sequence[Block], most: float, job: Job
) -> Outcome:
    search, dropped = _search(module, structure, job, aligns=True), []
    if blocks:
        worths = search.worths(search.expansions(search.start.fits[0]))
        by_units = partial(_rise_by_units, search, worths, len(blocks), most)
        dropped = blocks_to_drop(module, blocks, job.data, by_units, job.clock)
    if dropped and (shallower := without(module, dropped)):
        structure = structure_of(shallower, job.data.batches[0].head(1).inputs, None)
        search = _search(shallower, structure, job, aligns=True)
    smaller, result, kept, skipped, _ = _narrowed(search, structure, job, None, most)
    if (left := n_parameters(smaller)) > most:  # a cut has failed, or the blocks differ in size
        raise ms.InputError(
            f"keep_parameters cannot be reached. With all that could be cut gone, {left:,} parameters stay."
        )
    return Outcome(
        smaller,
        result,
        {former_name(name, dropped): each for name, each in kept.items()},
        {former_name(name, dropped): each for name, each in skipped.items()},
        tuple(f"{block.stack}.{block.place}" for block in sorted(dropped)),
    )


def _search(module: nn.Module, structure: Structure, job: Job, aligns: bool = False) -> Search:
    gated = Gated(
        module, structure.groups, [each.inputs for each in job.data.training], not structure.reconfigured
    )
    families = [_aligned(each) if aligns else each for each in structure.families]
    return Search(gated, families, job.data, job.ranker, job.clock, job.seed, job.is_costly and job.refit)


def _aligned(family: Family) -> Family:
    widths = family.widths
    return family._replace(
        widths=widths[(widths < _WIDE) | (widths % _ALIGNMENT == 0) | (widths == widths[-1])]
    )


def _narrowed(
    search: Search, structure: Structure, job: Job, remove: float | None, most_parameters: float | None
) -> Outcome:
    gated, data = search.gated, job.data
    result = search.run(_goal(gated, remove, most_parameters))
    gates, kept = torch.tensor(result.weights), gated.by_writer(result.mask)
    if result.mask.all():
        return Outcome(gated.module, result, kept, structure.skipped)
    if not structure.reconfigured and (
        groups := with_obstacles(gated, gates, result.mask, data.batches[0].inputs)
    ):
        structure = structure_without_obstacles(groups, structure.skipped, job.layers)
        search = _search(gated.module, structure, job, most_parameters is not None)
        return _narrowed(search, structure, job, remove, most_parameters)
    smaller = gated.cut(gates, result.mask)
    if structure.reconfigured:
        smaller = structure.reconfigured(smaller, gated.widths(result.mask))
    if job.refit and job.ranker.adjusts:
        job.clock.stage("refitting the layers", 0.92, len(gated.readers))
        # Untrained gates are no rival, so the validation rows are then free to help.
        batches = data.batches if search.is_brief else data.training
        other = refitted(gated.module, smaller, gated.readers, kept, batches, job.clock)
        # The gates' error is too low, since its rows chose them. So the refit may lose twice as much as they seem to.
        allowed = result.validation_error + max(result.validation_error - search.start.error, 0)
        if search.is_brief or data.validation_error(other, job.clock.tick) < allowed:
            smaller = other
    return Outcome(smaller, result, kept, structure.skipped)


def _goal(gated: Gated, remove: float | None, most_parameters: float | None) -> Goal:
    if most_parameters is not None:
        return Goal(
            gated.parameters,
            math.inf if most_parameters >= n_parameters(gated.module) else most_parameters,
            False,
        )
    n_units = int(gated.units(np.diff(gated.starts)))
    return Goal(gated.units, None if remove is None else n_units - round(remove * n_units), True)


def _rise_by_units(
    search: Search, worths: list[Floats], n_blocks: int, most: float, dropped: Sequence[Block]
) -> float:
    """What narrowing would add to the error once those blocks are gone. They are taken to be like the others."""
    gated, share = search.gated, 1 - len(dropped) / n_blocks
    whole = n_parameters(gated.module)
    allowed = whole - (whole - sum(each.n_parameters for each in dropped) - most) / share
    widths, rise = plan(search.families, worths, gated.parameters, allowed)
    return share * max(rise, 0) if gated.parameters(widths) <= allowed else math.inf


def _refuse_too_few(gated: Gated, structure: Structure, blocks: Sequence[Block], most: float) -> None:
    whole = n_parameters(gated.module)
    spare = [each for each in blocks if each.place]
    saved = (whole - gated.parameters(narrowest(structure.families))) * (1 - len(spare) / max(len(blocks), 1))
    if (least := whole - saved - sum(each.n_parameters for each in spare)) > most and most < whole:
        raise ms.InputError(
            f"keep_parameters cannot be below {math.ceil(1000 * least / whole) / 1000:g} for this module. "
            f"With all that can be cut gone, {least:,.0f} of its {whole:,} parameters stay."
        )
