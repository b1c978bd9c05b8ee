"""What `prune` returns."""

from collections import defaultdict

import attrs
import numpy as np
from torch import nn

import modelsel as ms

_NAMES_SHOWN = 3


@attrs.frozen(eq=False)
class Pruned:
    """What `prune` returns.

    Attributes
    ----------
    module : torch.nn.Module
        A pruned copy, in the precision and the mode of the given module.
    result : Result
        The search. Its weights are the units' gates, or the weights of the layers in `kept`. Its validation error is
        that of `module`.
    kept : dict
        For each layer that could be pruned, by its name in the given module, a boolean array that is True for the
        outputs that stay. For single weights, it has the shape of the layer's weight.
    skipped : dict
        For each linear layer or convolution that was left whole, the reason.
    dropped : tuple of str
        The names of the blocks that were removed whole.
    parameters : pair of int
        How many there were before and after. With `unit="weight"`, weights of 0 do not count, here or below.
    operations : pair of int
        The multiplications by a weight for one row of the validation sample, before and after.
    validation_errors : pair of float
        The errors before and after, measured by calling each module.
    held_back_errors : pair of float, or None
        The same on those of the rows that had no part in the choice. Some are held back for single weights and for a
        large module, since the error after pruning is then far too low on the others.
    n_validation_rows : int
        How many rows `validation_errors` are over.
    """

    module: nn.Module = attrs.field(repr=False)
    result: ms.Result
    kept: dict[str, np.ndarray] = attrs.field(repr=False)
    skipped: dict[str, str] = attrs.field(repr=False)
    dropped: tuple[str, ...]
    parameters: tuple[int, int]
    operations: tuple[int, int]
    validation_errors: tuple[float, float]
    held_back_errors: tuple[float, float] | None
    n_validation_rows: int

    def summary(self) -> str:
        """Set the pruned module beside the given one, and say what was left whole."""
        result, (before, after) = self.result, self.validation_errors
        lines = [
            f"{result.history[-1].strategy}: {result.status.value} in {result.seconds:.1f} s",
            f"{'':18}{'before':>16}{'after':>16}",
            *(
                f"{name:18}{old:16,}{new:16,}  {new / max(old, 1):.1%}"
                for name, (old, new) in (
                    ("parameters", self.parameters),
                    ("operations per row", self.operations),
                )
            ),
            f"{'validation error':18}{before:16.5g}{after:16.5g}  on {self.n_validation_rows:,} rows",
        ]
        if held := self.held_back_errors:
            lines.append(
                f"{'  held back':18}{held[0]:16.5g}{held[1]:16.5g}  on those that had no part in the choice"
            )
        else:
            lines.append("The error after pruning is optimistic, since its rows chose what to remove.")
        if self.dropped:
            lines.append(f"dropped: {', '.join(self.dropped)}")
        by_reason = defaultdict(list)
        for name, reason in self.skipped.items():
            by_reason[reason].append(name)
        for reason, names in by_reason.items():
            more = f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
            lines.append(f"left whole, because {reason}: {', '.join(names[:_NAMES_SHOWN])}{more}")
        return "\n".join(lines)
