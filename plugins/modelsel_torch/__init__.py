"""Tune and prune PyTorch modules."""

from importlib.util import find_spec as _find_spec

if _find_spec("torch") is None:
    raise ModuleNotFoundError(
        "modelsel_torch needs PyTorch, which comes with the extra 'torch'. In a clone, run: pip install '.[torch]'",
        name="torch",
    )

from modelsel_torch._model import TorchModel
from modelsel_torch._pruning.prune import prune
from modelsel_torch._pruning.pruned import Pruned
from modelsel_torch._tune import Tuned, tune

__all__ = ["Pruned", "TorchModel", "Tuned", "prune", "tune"]
