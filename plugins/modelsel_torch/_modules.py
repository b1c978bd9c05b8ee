"""Calling a user's module."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import CheckpointFunction, checkpoint

import modelsel as ms

Inputs = Tensor | tuple[Tensor, ...] | dict[str, Tensor]
CALL_ERRORS = (RuntimeError, ValueError, TypeError, IndexError, AssertionError)  # of inputs that do not fit


class Watch(TorchFunctionMode):
    """Notes the last result of each PyTorch function that is called, by its name without a final underscore."""

    def __init__(self) -> None:
        super().__init__()
        self.results: dict[str, Any] = {}

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        self.results[getattr(function, "__name__", "").rstrip("_")] = result
        return result


def first_parameter(module: nn.Module) -> Tensor:
    """Return the first floating-point parameter, which has the module's device and precision."""
    return next(each for each in module.parameters() if each.is_floating_point())


def summing_dtype(like: Tensor) -> torch.dtype:
    """Choose a type to sum in: at least float32, since half precision would lose small terms."""
    return torch.promote_types(like.dtype, torch.float32)


def answer_of(
    module: nn.Module, inputs: Inputs, tensors: Mapping[str, Tensor] | None = None, **more: Tensor
) -> Any:
    """Call the module, with `tensors` in the place of the parameters and buffers of those names."""
    inputs = map_inputs(torch.clone, inputs)  # a module may work in place
    named = (inputs if isinstance(inputs, dict) else {}) | more
    plain = () if isinstance(inputs, dict) else inputs if isinstance(inputs, tuple) else (inputs,)
    with _without_autocast(first_parameter(module).device):
        if tensors:
            return torch.func.functional_call(module, dict(tensors), plain, named)
        return module(*plain, **named)


def outputs_in(answer: object) -> Tensor:
    outputs = getattr(answer, "logits", answer)
    if not isinstance(outputs, Tensor):
        raise ms.InputError(
            f"The module must return one tensor, or an object with `logits`, not a {type(answer).__name__}. "
            "A Hugging Face model does that unless return_dict is False."
        )
    return outputs


def call(module: nn.Module, inputs: Inputs, tensors: Mapping[str, Tensor] | None = None) -> Tensor:
    return outputs_in(answer_of(module, inputs, tensors))


@torch.no_grad()
def try_call(module: nn.Module, inputs: Inputs, name: str) -> Tensor:
    """Call the module on some rows for the first time."""
    with blamed_on(name, inputs):
        return call(module, inputs)


@contextmanager
def blamed_on(name: str, inputs: Inputs) -> Iterator[None]:
    try:
        yield
    except ms.InputError:
        raise
    except CALL_ERRORS as error:
        found = map_inputs(lambda each: f"{tuple(each.shape)} and {each.dtype}", inputs)
        raise ms.InputError(
            f"The module cannot read {name}, whose inputs have the shape {found}: {error}"
        ) from error


def in_precision_of(module: nn.Module, inputs: Inputs) -> Any:
    dtype = first_parameter(module).dtype
    return map_inputs(lambda each: each.to(dtype) if each.is_floating_point() else each, inputs)


def numbers_in(inputs: Inputs) -> int:
    sizes: list[int] = []
    map_inputs(lambda each: sizes.append(each.numel()), inputs)
    return sum(sizes)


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
    others = range(0 if device.type == "cpu" else torch.get_device_module(device).device_count())
    # manual_seed reaches every device, so all must be restored.
    with torch.random.fork_rng(others, device_type="cuda" if device.type == "cpu" else device.type):
        (torch.default_generator.manual_seed if device.type == "cpu" else torch.manual_seed)(seed)
        yield


@contextmanager
def plain_calls(device: torch.device) -> Iterator[None]:
    """Switch off PyTorch's shortcuts that hide layers from hooks or from `autograd.grad`.

    Those are the fast path of its transformers, which packs padded rows into nested tensors, and reentrant checkpoints.
    """

    def not_reentrant(function: Callable[..., Any], keeps_seed: bool, *given: Any) -> Any:
        return checkpoint(function, *given, use_reentrant=False, preserve_rng_state=keeps_seed)

    with (
        _without_autocast(device),
        _without_fast_path(),
        patch.object(CheckpointFunction, "apply", not_reentrant),
    ):
        yield


@contextmanager
def _without_fast_path() -> Iterator[None]:
    before = torch.backends.mha.get_fastpath_enabled()
    try:
        torch.backends.mha.set_fastpath_enabled(False)
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(before)


def _without_autocast(device: torch.device) -> torch.autocast:
    """A caller's autocast would keep its first cast of each weight, and so hide all training."""
    return torch.autocast(device.type, enabled=False, cache_enabled=False)
