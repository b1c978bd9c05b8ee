"""Calling a user's module."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

import modelsel as ms

Inputs = Tensor | tuple[Tensor, ...] | dict[str, Tensor]
CALL_ERRORS = (RuntimeError, ValueError, TypeError, IndexError, AssertionError)  # of inputs that do not fit


def first_parameter(module: nn.Module) -> Tensor:
    """Return the first floating-point parameter, which has the module's device and precision."""
    return next(each for each in module.parameters() if each.is_floating_point())


def summing_dtype(like: Tensor) -> torch.dtype:
    """Choose a type to sum in: at least float32, since half precision would lose small terms."""
    return torch.promote_types(like.dtype, torch.float32)


def answer_of(module: nn.Module, inputs: Inputs, tensors: Mapping[str, Tensor] | None = None) -> Any:
    """Call the module, with `tensors` in the place of the parameters and buffers of those names."""
    inputs = map_inputs(torch.clone, inputs)  # a module may work in place
    named = inputs if isinstance(inputs, dict) else {}
    plain = () if isinstance(inputs, dict) else inputs if isinstance(inputs, tuple) else (inputs,)
    return (
        torch.func.functional_call(module, dict(tensors), plain, named)
        if tensors
        else module(*plain, **named)
    )


def call(module: nn.Module, inputs: Inputs, tensors: Mapping[str, Tensor] | None = None) -> Tensor:
    """Call the module, and take the tensor of outputs from its answer."""
    answer = answer_of(module, inputs, tensors)
    outputs = getattr(answer, "logits", answer)
    if not isinstance(outputs, Tensor):
        raise ms.InputError(
            f"The module must return one tensor, or an object with `logits`, not a {type(answer).__name__}."
        )
    return outputs


def try_call(module: nn.Module, inputs: Inputs, name: str) -> Tensor:
    """Call the module on some rows for the first time, and blame any failure on those rows."""
    try:
        with torch.no_grad():
            return call(module, inputs)
    except ms.InputError:
        raise
    except CALL_ERRORS as error:
        found = map_inputs(lambda each: f"{tuple(each.shape)} and {each.dtype}", inputs)
        raise ms.InputError(
            f"The module cannot read {name}, whose inputs have the shape {found}: {error}"
        ) from error


def map_inputs(change: Callable[[Tensor], Any], inputs: Inputs) -> Any:
    if isinstance(inputs, dict):
        return {name: change(each) for name, each in inputs.items()}
    return tuple(map(change, inputs)) if isinstance(inputs, tuple) else change(inputs)


@contextmanager
def differentiable(module: nn.Module) -> Iterator[None]:
    """Allow every derivative in evaluation mode, which the fused kernels of recurrent layers do not."""
    has_recurrence = any(isinstance(each, nn.RNNBase) for each in module.modules())
    backends: tuple[Any, ...] = (torch.backends.mkldnn, torch.backends.cudnn) if has_recurrence else ()
    before = [each.enabled for each in backends]
    try:
        for backend in backends:
            backend.enabled = False
        with torch.enable_grad():
            yield
    finally:
        for backend, was_enabled in zip(backends, before, strict=True):
            backend.enabled = was_enabled


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed PyTorch's global generators, which dropout and loaders draw from, and restore them afterwards."""
    others = {"devices": []} if device.type == "cpu" else {"devices": [device], "device_type": device.type}
    with torch.random.fork_rng(**others):
        (torch.default_generator.manual_seed if device.type == "cpu" else torch.manual_seed)(seed)
        yield
