"""vOBS on the weights of one layer.

The layer's Hessian is taken to be the features' moments times a curvature for each output, so all outputs share one
small inverse. Classical surgery would update a copy of that inverse for each output after each removal. Here all
outputs move at once, by alternating directions (Boža, 2024): one copy of the weights follows the least squares, the
other is sparse, and the saliencies choose its zeros anew in each step.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from modelsel_torch._arrays import as_array
from modelsel_torch._pruning.ranking import Expansion
from modelsel_torch._pruning.sensitivity import Sensitivity
from modelsel_torch._pruning.sweep import Moments

_DAMPING = 0.2  # where there are as many features as rows
_FEWEST_STEPS, _MOST_STEPS, _OPERATIONS_FOR_MORE_STEPS = 8, 40, 1e10
_SHARE_THAT_REMOVES = 0.75  # of the steps. The rest settle the weights that stay.
_REACH = 0.05  # of a usual weight: the most that the validation gradient counts for
_SAMPLED = 2**16  # saliencies, for the threshold of a step on the way


class Quota(NamedTuple):
    """How many of a layer's weights go, and the pattern if there is one.

    Attributes:
        kernel: How many weights of an output read one input.
        zeros: The weights that were 0 already, if any are. They go first, and never come back.
    """

    n_removed: int
    pattern: tuple[int, int] | None
    kernel: int
    zeros: Tensor | None = None

    def mask(self, saliency: Tensor, share: float = 1.0) -> Tensor:
        """The weights that stay once that share of the quota has gone."""
        if self.zeros is not None:
            return (
                self._replace(zeros=None).mask(saliency.masked_fill(self.zeros, -torch.inf), share)
                & ~self.zeros
            )
        if self.pattern:
            kept, run = self.pattern
            runs = saliency.reshape(len(saliency), -1, run, self.kernel)
            saliency = runs.scatter(2, runs.topk(kept, dim=2, sorted=False).indices, torch.inf).view(
                saliency.shape
            )
            if share == 1:
                return saliency == torch.inf
        values = saliency.flatten()
        if share < 1 and len(values) > _SAMPLED:
            sample = values[torch.randint(len(values), (_SAMPLED,), device=values.device)].cpu()
            return saliency >= sample.kthvalue(
                int(share * self.n_removed / len(values) * _SAMPLED) + 1
            ).values.clamp(max=1e30)
        count, mask = int(share * self.n_removed), np.ones(len(values), dtype=bool)
        mask[np.argpartition(values.cpu().numpy(), count)[:count]] = False
        return torch.from_numpy(mask).view(saliency.shape).to(saliency.device)


class Surgery:
    """Inside, each feature has a variance of 1. `gradient` is the validation error's, with a row for each output."""

    def __init__(
        self, matrix: Tensor, moments: Moments, sensitivity: Sensitivity, gradient: Tensor | None
    ) -> None:
        variances = moments.gram.diagonal().clamp(min=0)
        usual = variances[variances > 0].median().nan_to_num(1.0)
        self._scales = variances.clamp(min=1e-6 * usual).sqrt()
        self._weights, self._curvature = (
            matrix * self._scales,
            sensitivity.curvature[:, None] / sensitivity.curvature.max(),
        )
        self._hessian = moments.gram.div_(self._scales).div_(self._scales[:, None])
        # A feature that hardly varies in these rows may in others, so its weight is held more firmly.
        damping = _DAMPING * (len(variances) / moments.n_rows) ** 0.5
        self._hessian.diagonal().add_(damping * (1 + 2 * usual / self._scales**2))
        self._missing = moments.missing / self._scales
        self._gradient = (
            None if gradient is None else gradient / self._scales / sensitivity.curvature[:, None]
        )

    def pruned(self, quota: Quota) -> tuple[Tensor, Tensor]:
        """Return the weights and their mask."""
        # Without a weight, the others following, the error rises by its curvature / 2 * w * (w - 2 * shift).
        curvature = self._curvature / self._inverse.diagonal()
        shift = 0 if self._gradient is None else self._trusted(self._gradient @ self._inverse, curvature)
        return self._solved(
            lambda weights, share: quota.mask(curvature * weights * (weights - 2 * shift), share)
        )

    def within(self, mask: Tensor) -> Tensor:
        """The weights for a mask that was chosen elsewhere."""
        return self._solved(lambda *_: mask)[0]

    def expansions(self) -> list[Expansion]:
        """For each output, the errors as a function of its weights."""
        hessian = as_array(self._hessian)
        weights = as_array(self._weights) + np.linalg.solve(hessian, as_array(self._missing).T).T
        gradients = (
            0 * self._weights if self._gradient is None else self._trusted(self._gradient, self._curvature)
        )
        return [
            Expansion(own, hessian, hessian, gradient, 0.01 * own @ hessian @ own)
            for own, gradient in zip(weights, as_array(gradients), strict=True)
        ]

    @cached_property
    def _inverse(self) -> Tensor:
        identity = torch.eye(len(self._hessian)).to(self._hessian)
        return torch.cholesky_inverse(torch.linalg.cholesky(identity.add_(self._hessian)))

    def _trusted(self, shift: Tensor, curvature: Tensor) -> Tensor:
        """With far more weights than rows, the gradient is mostly noise. Shrunk so, it decides only close cases."""
        ratio = (curvature * self._weights**2).median() / (curvature * shift**2).mean().clamp(min=1e-30)
        return shift * (_REACH * ratio.sqrt()).clamp(max=1)

    def _solved(self, choose: Callable[[Tensor, float], Tensor]) -> tuple[Tensor, Tensor]:
        steps = int(
            np.clip(
                _OPERATIONS_FOR_MORE_STEPS / self._weights.numel() / len(self._hessian),
                _FEWEST_STEPS,
                _MOST_STEPS,
            )
        )
        removing, start = int(_SHARE_THAT_REMOVES * steps), self._weights
        sparse, debt = start, torch.zeros_like(start)
        for step in range(1, steps + 1):
            # The least squares, with a pull toward the sparse weights.
            wanted = torch.addmm(start + debt, self._missing + sparse - debt - start, self._inverse)
            if step <= removing:
                mask = choose(wanted, 1 - (1 - step / removing) ** 3)
            sparse = wanted * mask
            debt = wanted.sub_(sparse)
        return sparse / self._scales, mask
