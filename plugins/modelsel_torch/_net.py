"""A module as a function of one flat vector."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

import modelsel as ms
from modelsel_torch._arrays import Bools, Floats
from modelsel_torch._modules import Inputs, call, first_parameter, summing_dtype


class Net:
    """The vector holds the parameters that are not frozen, in the module's order.

    With `learns_statistics`, the running means and variances of batch norm follow them. No derivative
    reaches those, and only training moves them. Otherwise they stay as the module has them.
    """

    def __init__(self, module: nn.Module, learns_statistics: bool) -> None:
        self.module, first = module, first_parameter(module)
        self.device, self.input_dtype = first.device, first.dtype
        self.dtype = summing_dtype(first)
        self.parameters = {name: each for name, each in module.named_parameters() if each.requires_grad}
        if not self.parameters:
            raise ms.InputError("Every parameter of the module is frozen, so there is nothing to train.")
        norms = [each for each in module.modules() if isinstance(getattr(each, "running_var", None), Tensor)]
        self._fixed_norms = [each for each in norms if not learns_statistics or _is_frozen(each)]
        moving = {id(each) for norm in norms if norm not in self._fixed_norms for each in norm.buffers()}
        self.statistics = {
            name: each
            for name, each in module.named_buffers()
            if id(each) in moving and each.is_floating_point()
        }
        self._tensors = self.parameters | self.statistics
        self.sizes = [each.numel() for each in self._tensors.values()]

    def start(self) -> Tensor:
        return self.joined(self._tensors)

    def joined(self, tensors: dict[str, Tensor]) -> Tensor:
        return torch.cat([tensors[name].detach().flatten().to(self.dtype) for name in self._tensors])

    def split(self, vector: Tensor) -> dict[str, Tensor]:
        parts = zip(self._tensors.items(), torch.split(vector, self.sizes), strict=True)
        tensors = {name: part.view(like.shape).to(like.dtype) for (name, like), part in parts}
        return tensors | {name: tensors[name].detach().clone() for name in self.statistics}

    def tensor(self, array: Floats | Bools) -> Tensor:
        return torch.tensor(
            array.copy() if array.strides[0] < 0 else array, dtype=self.dtype, device=self.device
        )

    def __call__(self, vector: Tensor, inputs: Inputs) -> Tensor:
        return call(self.module, inputs, self.split(vector))

    @torch.no_grad()
    def load(self, vector: Tensor) -> None:
        for name, values in self.split(vector).items():
            self._tensors[name].copy_(values)

    @contextmanager
    def training(self) -> Iterator[None]:
        """Dropout is on only in here."""
        try:
            self.module.train()
            for norm in self._fixed_norms:
                norm.eval()
            yield
        finally:
            self.module.eval()

    @contextmanager
    def forward_mode(self) -> Iterator[None]:
        """The fused kernels of attention and of recurrent layers have no forward derivatives."""
        has_recurrence = any(isinstance(each, nn.RNNBase) for each in self.module.modules())
        backends: tuple[Any, ...] = (torch.backends.mkldnn, torch.backends.cudnn) if has_recurrence else ()
        before, had_fast_path = [each.enabled for each in backends], torch.backends.mha.get_fastpath_enabled()
        try:
            torch.backends.mha.set_fastpath_enabled(False)
            for backend in backends:
                backend.enabled = False
            with sdpa_kernel(SDPBackend.MATH), warnings.catch_warnings():
                # PyTorch itself calls that when it first loads its forward derivatives.
                warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
                yield
        except NotImplementedError as error:
            raise ms.InputError(
                f"The module has an operation without a forward derivative: {error}"
            ) from error
        finally:
            torch.backends.mha.set_fastpath_enabled(had_fast_path)
            for backend, was_enabled in zip(backends, before, strict=True):
                backend.enabled = was_enabled


def _is_frozen(norm: nn.Module) -> bool:
    flags = [each.requires_grad for each in norm.parameters()]
    return bool(flags) and not any(flags)
