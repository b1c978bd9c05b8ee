"""The array types, and the way back from tensors to them."""

import numpy as np
import torch
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]


def as_array(tensor: torch.Tensor) -> Floats:
    return tensor.detach().cpu().to(torch.float64, copy=True).numpy()
