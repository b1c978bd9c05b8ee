"""A copy of the user's module to work on, or the reason why there can be none."""

import copy
from types import FunctionType

import torch
from torch import Tensor, jit, nn

import modelsel as ms

_HALVES = (torch.float16, torch.bfloat16)


def private_copy(module: nn.Module) -> nn.Module:
    """Check the module, and return a copy in evaluation mode and without gradients.

    Half precision becomes float32, since slopes underflow in it and small steps are rounded away.
    """
    if not isinstance(module, nn.Module):
        raise ms.InputError(f"module must be a torch.nn.Module, not {type(module).__name__}.")
    for name, layer in module.named_modules():
        _check_layer(f"The layer {name!r}" if name else "The module", layer, module)
    _check_parameters(module)
    try:
        twin = full_copy(module).eval()
    except (RuntimeError, TypeError) as error:
        raise ms.InputError(f"The module cannot be copied with copy.deepcopy: {error}") from error
    twin.zero_grad()
    for tensor in (*twin.parameters(), *twin.buffers()):
        if tensor.dtype in _HALVES:
            tensor.data = tensor.data.float()
    return twin


def full_copy(module: nn.Module) -> nn.Module:
    return copy.deepcopy(module, _detached(module))


def copy_sharing_parameters(module: nn.Module) -> nn.Module:
    return copy.deepcopy(module, _detached(module) | {id(each): each for each in module.parameters()})


def like_the_given(given: nn.Module, twin: nn.Module) -> nn.Module:
    """Give each layer of `twin` the precision and the mode, training or evaluation, that it has in `given`."""
    theirs = dict(given.named_modules(remove_duplicate=False))
    for name, layer in twin.named_modules():
        model = theirs.get(name, given)
        layer.training = model.training
        for key, tensor in (*layer.named_parameters(recurse=False), *layer.named_buffers(recurse=False)):
            like = getattr(model, key, None)
            like = getattr(model, "weight", tensor) if like is None else like  # a bias may be new
            if like.dtype in _HALVES:
                tensor.data = tensor.data.to(like.dtype)
    return twin


def _detached(module: nn.Module) -> dict[int, Tensor]:
    """Detach the tensors that layers keep as attributes. deepcopy refuses one with a history, as an activation has."""
    attributes = (value for layer in module.modules() for value in vars(layer).values())
    return {id(each): each.detach().clone() for each in attributes if isinstance(each, Tensor)}


def _check_layer(label: str, layer: nn.Module, module: nn.Module) -> None:
    wrappers = (jit.ScriptModule, nn.DataParallel, nn.parallel.DistributedDataParallel)
    if isinstance(layer, wrappers) or type(layer).__name__ == "OptimizedModule":
        raise ms.InputError(
            f"{label} is scripted, compiled or wrapped for parallel work. Pass the plain module, and wrap the result."
        )
    for name, value in vars(layer).items():
        cells = value.__closure__ or () if isinstance(value, FunctionType) else ()
        if any(cell.cell_contents is each for cell in cells for each in module.modules()):
            raise ms.InputError(
                f"{label} keeps the function {name!r}, through which a copy would call and change the original. "
                "Make it a method."
            )


def _check_parameters(module: nn.Module) -> None:
    tensors = dict(module.named_parameters())
    if not tensors:
        raise ms.InputError(f"The {type(module).__name__} has no parameters.")
    first = next(iter(tensors))
    for name, tensor in tensors.items():
        if nn.parameter.is_lazy(tensor):
            raise ms.InputError(
                f"The parameter {name!r} has no shape yet. Call the module on one batch first."
            )
        if tensor.is_meta:
            raise ms.InputError(f"The parameter {name!r} is on the meta device, so it has no values.")
        if tensor.is_complex():
            raise ms.InputError(
                f"The parameter {name!r} is complex, and its imaginary part would be lost. Store it as pairs of real "
                "numbers, and call torch.view_as_complex in forward."
            )
        if tensor.device != tensors[first].device:
            raise ms.InputError(
                f"The module must be on one device, but {first!r} is on {tensors[first].device} and {name!r} is on "
                f"{tensor.device}."
            )
        if not tensor.isfinite().all():
            raise ms.InputError(f"The parameter {name!r} holds NaN or infinity.")
