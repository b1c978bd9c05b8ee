"""The library, the device and the precision in which a user's arrays came."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from modelsel._interfaces.arrays import as_array, is_tensor

Array = Any  # of any library that follows the array API standard


@attrs.frozen(eq=False)
class Backend:
    """`example` is an empty array on the device, and `is_single` says that the targets have 32 bits."""

    example: Array = attrs.Factory(lambda: np.zeros(0))
    is_single: bool = False

    @classmethod
    def of(cls, X: Any, y: Any, dtype: np.dtype[Any]) -> "Backend":
        tensors = (each.new_zeros(0) for each in (X, y) if is_tensor(each))
        return cls(next(tensors, np.zeros(0)), dtype == np.float32)

    @property
    def xp(self) -> Any:
        if isinstance(self.example, np.ndarray):  # it follows the standard by itself
            return np
        from array_api_compat import array_namespace

        return array_namespace(self.example)

    @property
    def dtype(self) -> type[np.floating[Any]]:
        return np.float32 if self.is_single else np.float64

    def put(self, values: NDArray[Any]) -> Array:
        """Move an array to the device. PyTorch takes none that is locked."""
        return self.xp.asarray(np.require(values, requirements="W"), device=self.example.device)

    def get(self, values: Array) -> NDArray[Any]:
        return as_array(values, "values")
