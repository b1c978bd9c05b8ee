"""Copying and calling a user's module."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

import modelsel as ms

Inputs = Tensor | tuple[Tensor, ...] | dict[str, Tensor]


def private_copy(module: nn.Module) -> nn.Module:
    """In evaluation mode, and without gradients."""
    if not isinstance(module, nn.Module):
        raise ms.InputError(f"module must be a torch.nn.Module, not {type(module).__name__}.")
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
        if tensor.device != tensors[first].device:
            raise ms.InputError(
                f"The module must be on one device, but {first!r} is on {tensors[first].device} and {name!r} is on "
                f"{tensor.device}."
            )
        if not tensor.isfinite().all():
            raise ms.InputError(f"The parameter {name!r} holds NaN or infinity.")
    twin = copy.deepcopy(module).eval()
    twin.zero_grad()
    return twin


def first_parameter(module: nn.Module) -> Tensor:
    """It has the module's device and precision."""
    return next(each for each in module.parameters() if each.is_floating_point())


def summing_dtype(like: Tensor) -> torch.dtype:
    """Half precision would lose small terms."""
    return torch.promote_types(like.dtype, torch.float32)


def call(module: nn.Module, inputs: Inputs, tensors: Mapping[str, Tensor] | None = None) -> Tensor:
    """The outputs, with `tensors` in the place of the parameters and buffers of those names."""
    inputs = map_inputs(torch.clone, inputs)  # a module may work in place
    named = inputs if isinstance(inputs, dict) else {}
    plain = () if isinstance(inputs, dict) else inputs if isinstance(inputs, tuple) else (inputs,)
    answer = (
        torch.func.functional_call(module, dict(tensors), plain, named)
        if tensors
        else module(*plain, **named)
    )
    outputs = getattr(answer, "logits", answer)
    if not isinstance(outputs, Tensor):
        raise ms.InputError(
            f"The module must return one tensor, or an object with `logits`, not a {type(answer).__name__}."
        )
    return outputs


def try_call(module: nn.Module, inputs: Inputs, name: str) -> Tensor:
    """The first call on some rows, whose failure is then blamed on them."""
    try:
        with torch.no_grad():
            return call(module, inputs)
    except ms.InputError:
        raise
    except (RuntimeError, ValueError, TypeError, IndexError, AssertionError) as error:
        found = map_inputs(lambda each: f"{tuple(each.shape)} and {each.dtype}", inputs)
        raise ms.InputError(
            f"The module cannot read {name}, whose inputs have the shape {found}: {error}"
        ) from error


def map_inputs(change: Callable[[Tensor], Any], inputs: Inputs) -> Any:
    if isinstance(inputs, dict):
        return {name: change(each) for name, each in inputs.items()}
    return tuple(map(change, inputs)) if isinstance(inputs, tuple) else change(inputs)


def with_modes_of(given: nn.Module, twin: nn.Module) -> nn.Module:
    """A copy that is handed back is in training or evaluation mode just where the original is."""
    for ours, theirs in zip(twin.modules(), given.modules(), strict=True):
        ours.training = theirs.training
    return twin


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Dropout and loaders draw from PyTorch's global generators, which are put back afterwards."""
    others = {"devices": []} if device.type == "cpu" else {"devices": [device], "device_type": device.type}
    with torch.random.fork_rng(**others):
        (torch.default_generator.manual_seed if device.type == "cpu" else torch.manual_seed)(seed)
        yield
