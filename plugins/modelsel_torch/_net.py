"""A module as a function of one flat vector."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

import modelsel as ms
from modelsel_torch._arrays import Bools, Floats
from modelsel_torch._modules import Inputs, call, differentiable, first_parameter, plain_calls

_STEP = 1e-3  # of a finite difference, relative to the length of the vector


class Net:
    """A module as a function of one vector, which holds its parameters that are not frozen, in their order.

    With `learns_statistics`, the running means and variances of batch norm follow them. No derivative
    reaches those, and only training moves them. Otherwise they stay as the module has them.
    """

    def __init__(self, module: nn.Module, learns_statistics: bool) -> None:
        self.module, first = module, first_parameter(module)
        self.device, self.dtype = first.device, first.dtype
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
        self.start, self._has_forward_derivatives = self.current(), True

    def current(self) -> Tensor:
        """The vector that the module holds now."""
        return self._joined(self._tensors.values())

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
    def load(self, vector: Tensor, *, only_parameters: bool = False) -> None:
        targets = self.parameters if only_parameters else self._tensors
        for tensor, part in zip(targets.values(), torch.split(vector, self.sizes), strict=False):
            tensor.copy_(part.view(tensor.shape))

    def pull(self, outputs: Tensor, cotangent: Tensor) -> Tensor:
        """Backpropagate from a plain call of the module. Checkpointed layers would not see swapped parameters."""
        slopes = torch.autograd.grad(
            outputs, list(self.parameters.values()), cotangent, materialize_grads=True
        )
        return self._joined(
            [*(each.to_dense() for each in slopes), *map(torch.zeros_like, self.statistics.values())]
        )

    @torch.no_grad()
    def rough_jvp(self, vector: Tensor, inputs: Inputs, direction: Tensor) -> Tensor:
        """Differentiate along `direction`, by a finite difference if an operation has no forward derivative."""
        if self._has_forward_derivatives:
            with suppress(ms.InputError, RuntimeError), self.forward_mode():
                change: Tensor = torch.func.jvp(lambda at: self(at, inputs), (vector,), (direction,))[1]
                return change.detach()
            self._has_forward_derivatives = False
        step: Tensor = _STEP * vector.norm() / direction.norm().clamp(min=1e-30)
        return (self(vector + step * direction, inputs) - self(vector, inputs)) / step

    @contextmanager
    def training(self) -> Iterator[None]:
        """Switch the module to training mode for a while. Dropout is on only in here."""
        try:
            self.module.train()
            for norm in self._fixed_norms:
                norm.eval()
            yield
        finally:
            self.module.eval()

    @contextmanager
    def forward_mode(self) -> Iterator[None]:
        """Allow forward derivatives, by switching off the fused kernels of attention, which have none."""
        wants_graph = torch.is_grad_enabled()
        try:
            with (
                plain_calls(self.device),
                differentiable(self.module),
                torch.set_grad_enabled(wants_graph),
                sdpa_kernel(SDPBackend.MATH),
                warnings.catch_warnings(),
            ):
                # PyTorch itself calls that when it first loads its forward derivatives.
                warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
                yield
        except NotImplementedError as error:
            raise ms.InputError(
                f"The module has an operation without a forward derivative: {error}"
            ) from error

    def _joined(self, tensors: Iterable[Tensor]) -> Tensor:
        return torch.cat([each.detach().flatten().to(self.dtype) for each in tensors])


def _is_frozen(norm: nn.Module) -> bool:
    flags = [each.requires_grad for each in norm.parameters()]
    return bool(flags) and not any(flags)
