"""What a trial call shows of a module: which weights read a column, and which are the output biases."""

import numpy as np
import torch
from torch import Tensor, nn

import modelsel as ms
from modelsel_torch._groups import Grouping, layout_fields
from modelsel_torch._net import Net


@torch.no_grad()
def describe(net: Net, by: Grouping, inputs: Tensor) -> ms.Layout:
    fields, point = layout_fields(net, by), net.start
    ends = np.cumsum(net.sizes)
    spans = {
        name: slice(end - size, end) for name, end, size in zip(net.parameters, ends, net.sizes, strict=True)
    }
    readers, outputs = _linear_readers(net, point, inputs)
    fields["input"], fields["unit"], fields["is_exempt"] = (
        fields[name].copy() for name in ("input", "unit", "is_exempt")
    )
    decayed = [name for name, span in spans.items() if not fields["is_exempt"][span.start]]
    for name in readers.intersection(decayed):
        fields["input"][spans[name]] = np.arange(net.parameters[name].numel()) % inputs[0].numel()
    for name in decayed[:-1]:
        tensor = net.parameters[name]
        fields["unit"][spans[name]] = (
            fields["unit"].max() + 1 + np.arange(len(tensor)).repeat(tensor[0].numel())
        )
    for span in reversed(spans.values()):
        if span.stop - span.start == outputs[0].numel() and _adds_to_the_outputs(
            net, point, inputs, span, outputs
        ):
            fields["is_exempt"][span] = False
            break
    return ms.Layout(**fields)


def _linear_readers(net: Net, point: Tensor, inputs: Tensor) -> tuple[set[str], Tensor]:
    """The weights of the linear layers that get the columns as they are, and the outputs."""
    names = {layer: f"{name}.weight".lstrip(".") for name, layer in net.module.named_modules()}
    readers = set()

    def note(layer: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        if arguments and torch.equal(arguments[0], inputs.flatten(1).to(arguments[0].dtype)):
            readers.add(names[layer])

    hooks = [layer.register_forward_pre_hook(note) for layer in names if isinstance(layer, nn.Linear)]
    try:
        return readers, net(point, inputs).reshape(len(inputs), -1)
    finally:
        for hook in hooks:
            hook.remove()


def _adds_to_the_outputs(net: Net, point: Tensor, inputs: Tensor, span: slice, outputs: Tensor) -> bool:
    moved, shift = point.clone(), torch.arange(1, outputs.shape[1] + 1, device=point.device)
    moved[span] += shift
    return torch.allclose(net(moved, inputs).reshape(outputs.shape), outputs + shift, rtol=1e-4, atol=1e-4)
