"""The hooks that a plugin can implement. Each returns a dict from names to classes."""

import pluggy

GROUP = "modelsel"
hookimpl = pluggy.HookimplMarker(GROUP)
_hookspec = pluggy.HookspecMarker(GROUP)

KINDS = {
    "strategy": ("modelsel_strategies", "SelectionStrategy"),
    "model": ("modelsel_models", "Model"),
    "regularizer": ("modelsel_regularizers", "Regularizer"),
    "loss": ("modelsel_losses", "Loss"),
    "candidate": ("modelsel_candidates", "Candidate"),
    "column": ("modelsel_columns", "ColumnKind"),
}
"""Each kind of thing that plugins offer, with its hook and the name of its base class."""


@_hookspec
def modelsel_strategies() -> None:
    """Subclasses of `SelectionStrategy` by name."""


@_hookspec
def modelsel_models() -> None:
    """Subclasses of `Model` by name."""


@_hookspec
def modelsel_regularizers() -> None:
    """Subclasses of `Regularizer` by name."""


@_hookspec
def modelsel_losses() -> None:
    """Subclasses of `Loss` by name."""


@_hookspec
def modelsel_candidates() -> None:
    """Subclasses of `Candidate` by name."""


@_hookspec
def modelsel_columns() -> None:
    """Subclasses of `ColumnKind` by name."""
