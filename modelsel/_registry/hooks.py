"""The hooks that a plugin can implement. Each returns a dict from names to classes."""

import pluggy

GROUP = "modelsel"
hookimpl = pluggy.HookimplMarker(GROUP)

KINDS = {
    "strategy": ("modelsel_strategies", "SelectionStrategy"),
    "model": ("modelsel_models", "Model"),
    "regularizer": ("modelsel_regularizers", "Regularizer"),
    "loss": ("modelsel_losses", "Loss"),
    "candidate": ("modelsel_candidates", "Candidate"),
    "column": ("modelsel_columns", "ColumnKind"),
}
"""Each kind of thing that plugins offer, with its hook and the name of its base class."""

_without_arguments = pluggy.HookspecMarker(GROUP)(lambda: None)
Specifications = type("Specifications", (), {hook: _without_arguments for hook, _ in KINDS.values()})
"""What pluggy checks a plugin's hooks against."""
