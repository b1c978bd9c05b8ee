"""The gates as the weights of a model, and the penalty that keeps them near 1."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import ClassVar

import attrs
import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor

import modelsel as ms
from modelsel_torch._arrays import Floats, Ints, as_array
from modelsel_torch._batch_problem import BatchModel, BatchPass, Data
from modelsel_torch._modules import call, differentiable, seeded
from modelsel_torch._pruning.gates import Gated, Site

_MOST_GATES_IN_ONE_BLOCK, _GATES_PER_BLOCK = 1024, 256
_PROBES_PER_GATE, _MOST_DRAWS = 30, 4
_PREDICTIONS_PER_GATE = 4  # where there are so many, the targets and the whole module are trusted alike
_MOST_CACHED_OUTPUTS = 2**26


class Gates(BatchModel):
    """A gate for each channel of `gated`.

    Thousands of gates would fit the noise of a small sample. So the targets are mixed with the whole module's own
    predictions, which are free of noise, and the more so the fewer rows there are for each gate. Training uses that
    mixture throughout. Validation uses it for its gradient, but its error is the true one.
    """

    def __init__(
        self,
        gated: Gated,
        data: Data,
        seed: int,
        tick: Callable[[], None] = lambda: None,
        trains: bool = True,
    ) -> None:
        self.gated, self.data, self.seed, self.tick, self.trains = gated, data, seed, tick, trains
        edges = [0, gated.size] if gated.size <= _MOST_GATES_IN_ONE_BLOCK else _edges(gated.starts)
        self.spans = [slice(*ends) for ends in pairwise(edges)]
        self._whole: dict[int, tuple[Tensor, Tensor]] = {}

    def __repr__(self) -> str:
        return f"the gates of a {type(self.gated.module).__name__}"

    def layout(self, n_inputs: int, n_outputs: int) -> ms.Layout:
        groups, nothing = self.gated.groups, np.full(self.gated.size, -1)
        return ms.Layout(
            layer=np.repeat(np.arange(len(groups)), [group.size for group in groups]),
            input=nothing,
            unit=nothing,
            source=nothing,
            is_bias=np.zeros(self.gated.size),
            is_exempt=self.gated.anchors,
            layer_names=[group.writers[0] for group in groups],
        )

    def initial_weights(self, X: Floats, n_outputs: int, rng: np.random.Generator) -> Floats:
        return np.ones(self.gated.size)

    def forward_pass(self, weights: Floats, X: Floats) -> BatchPass:
        return _GatesPass(self, weights, X)

    def hessian_blocks(self, weights: Floats, X: Floats, curvature: Floats) -> Sequence[Floats]:
        return self.forward_pass(weights, X).hessian_blocks(curvature)

    @torch.no_grad()
    def whole(self, number: int) -> tuple[Tensor, Tensor]:
        """The outputs of the module before any pruning, and the slope of the loss there."""
        if number in self._whole:
            return self._whole[number]
        outputs = call(self.gated.module, (batch := self.data.batches[number]).inputs)
        found = outputs, self.data.score(outputs, batch).slope
        if outputs.numel() * len(self.data.batches) <= _MOST_CACHED_OUTPUTS:
            self._whole[number] = found
        return found


def _edges(starts: Ints) -> list[int]:
    """Split each group into blocks of nearly equal size."""
    parts = (
        np.linspace(a, b, math.ceil((b - a) / _GATES_PER_BLOCK), endpoint=False) for a, b in pairwise(starts)
    )
    return [*np.concatenate(list(parts)).astype(int).tolist(), int(starts[-1])]


class _GatesPass(BatchPass):
    """A pass of the gated module, whose gradient and Hessian come from one sweep over the batches."""

    model: Gates

    def __init__(self, model: Gates, weights: Floats, X: Floats) -> None:
        super().__init__(model, weights, X)
        self._gates, self._count = (
            torch.tensor(weights),
            sum(model.data.counts[each] for each in self.numbers),
        )
        self._doubt = 1 / (1 + self._count / (_PREDICTIONS_PER_GATE * len(weights)))
        self._swept: tuple[Floats, Floats, list[Floats]] | None = None
        self._is_whole, self._errors = bool((weights == 1).all()), list[Tensor]()

    @torch.no_grad()
    def errors(self) -> Sequence[Tensor]:
        model, errors = self.model, []
        if self._is_whole:  # every search needs the derivatives there, and their sweep gives the errors too
            self._sweep(np.array([model.data.counts[each] for each in self.numbers]) / self._count)
            return self._errors
        for number in self.numbers:
            with model.gated.opened(self._gates):
                outputs = call(model.gated.module, (batch := model.data.batches[number]).inputs)
            error = model.data.score(outputs, batch).error
            if model.trains and number < model.data.n_training:
                before, slope = model.whole(number)
                error = error - self._doubt * (slope * (outputs - before)).nansum().to(error)
            errors.append(error)
            model.tick()
        return errors

    def gradient(self, shares: Floats) -> Floats:
        return self._sweep(shares)[0]

    def hessian_blocks(self, curvature: Floats) -> Sequence[Floats]:
        return self._sweep(curvature[:, 0] / 2)[1]

    def hessian(self, curvature: Floats, cotangent: Floats | None) -> Floats:
        return np.asarray(block_diag(*self.hessian_blocks(curvature)))

    def hessian_product(self, curvature: Floats, cotangent: Floats | None, tangent: Floats) -> Floats:
        blocks = zip(self.hessian_blocks(curvature), self.model.spans, strict=True)
        return np.concatenate([matrix @ tangent[span] for matrix, span in blocks])

    def _sweep(self, shares: Floats) -> tuple[Floats, list[Floats]]:
        """Compute the gradient and the Hessian's blocks.

        The Hessian is the covariance of the rows' gradients under random targets (Martens and others, 2012).
        """
        if self._swept and np.allclose(self._swept[0], shares, rtol=1e-9, atol=0):
            return self._swept[1:]
        model, gradient = self.model, self._zeros(self.model.gated.size)
        blocks = [self._zeros(span.stop - span.start, span.stop - span.start) for span in model.spans]
        draws = min(
            math.ceil(_PROBES_PER_GATE * len(blocks[0]) / self._count), _MOST_DRAWS if len(blocks) == 1 else 1
        )
        self._errors = []
        for number, share in zip(self.numbers, shares, strict=True):
            batch, whole = model.data.batches[number], None if self._is_whole else model.whole(number)
            # A checkpointed layer runs again in the backward pass, and must still be gated then.
            with differentiable(model.gated.module), model.gated.opened(self._gates) as sites:
                outputs = call(model.gated.module, batch.inputs)
                scored = model.data.score(outputs, batch)
                by_rows = partial(self._by_rows, outputs, sites.copy(), batch.targets)
                if whole is None:
                    self._errors.append(scored.error)
                    gradient += share * (1 - self._doubt) * by_rows(scored.slope).sum(0)
                else:
                    gradient += share * by_rows(scored.slope - self._doubt * whole[1]).sum(0)
                with seeded(model.seed + number, outputs.device):
                    probes = torch.cat([by_rows(scored.probe()) for _ in range(draws)])
            for block, span in zip(blocks, model.spans, strict=True):
                block.addmm_(probes[:, span].T, probes[:, span], alpha=share / draws)
            model.tick()
        self._swept = shares, as_array(gradient), [as_array(block + block.T) / 2 for block in blocks]
        return self._swept[1:]

    def _by_rows(self, outputs: Tensor, sites: list[Site], targets: Tensor, cotangent: Tensor) -> Tensor:
        """The gradient in the gates, split among the rows.

        A few sequences give too few rows for thousands of gates. So where each token has both a target and its
        own activations, the tokens count as rows, which leaves out how they act together.
        """
        factors = [site.factors for site in sites]
        slopes = torch.autograd.grad(outputs, factors, cotangent, retain_graph=True, materialize_grads=True)
        by_token = len(self.model.spans) > 1 and all(
            each[..., 0].numel() == targets.numel() for each in slopes
        )
        n_rows = targets.numel() if by_token else len(targets)
        total = self._zeros(n_rows, self.model.gated.size + 1)
        for site, slope in zip(sites, slopes, strict=True):
            if slope.ndim == 3 and len(slope) != len(targets):  # the sequence comes first
                slope = slope.transpose(0, 1)
            flat = slope.reshape(-1, slope.shape[-1]).to(total.dtype)
            rows = torch.arange(len(flat), device=flat.device) * n_rows // len(flat)
            total.index_add_(1, site.gates, flat.new_zeros(n_rows, flat.shape[1]).index_add_(0, rows, flat))
        return total[:, :-1]

    def _zeros(self, *shape: int) -> Tensor:
        return self.model.gated.like.new_zeros(shape)


@attrs.frozen
class NearOne(ms.Regularizer):
    """`kappa * sum((gates - 1)**2)`. It damps the rescaling of the channels that stay, and of the anchors too."""

    is_separable: ClassVar[bool] = True

    def kappa_names(self, layout: ms.Layout) -> tuple[str, ...]:
        return ("damping",)

    def value(self, weights: Floats, kappa: Floats, layout: ms.Layout) -> float:
        return float(kappa[0] * np.square(weights - 1).sum())

    def gradient(self, weights: Floats, kappa: Floats, layout: ms.Layout) -> Floats:
        return np.asarray(2 * kappa[0] * (weights - 1))

    def hessian_product(self, weights: Floats, kappa: Floats, layout: ms.Layout, tangent: Floats) -> Floats:
        return np.asarray(2 * kappa[0] * tangent)

    def mixed_product(self, weights: Floats, kappa: Floats, layout: ms.Layout, tangent: Floats) -> Floats:
        return np.array([2 * (weights - 1) @ tangent])
