"""Hugging Face models, whose shapes must stay those that their config builds.

What a field of the config means is found by building the model again without values, and comparing the shapes.
"""

import copy
import sys
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

Field = tuple[str, ...]  # the names that lead to it, through any configs within the config
Changes = Mapping[Field, object]


def is_pretrained(module: nn.Module) -> bool:
    library = sys.modules.get("transformers")
    return library is not None and isinstance(module, library.PreTrainedModel)


def fields(model: Any) -> dict[Field, Any]:
    def within(values: dict[str, Any], path: Field) -> Iterator[tuple[Field, Any]]:
        for name, value in values.items():
            if isinstance(value, dict) and "model_type" in value:
                yield from within(value, (*path, name))
            else:
                yield (*path, name), value

    return dict(within(model.config.to_dict(), ()))


def tensors(module: nn.Module) -> dict[str, Tensor]:
    return dict(
        chain(module.named_parameters(remove_duplicate=False), module.named_buffers(remove_duplicate=False))
    )


def outline(model: Any, changes: Changes) -> nn.Module | None:
    """The model that the changed config builds, without values, or None if its library refuses that config."""
    values = copy.deepcopy(model.config.to_dict())
    for (*path, name), value in changes.items():
        inner = values
        for each in path:
            inner = inner[each]
        inner[name] = value
    try:
        # The fields are those that loading would give. What is never saved, such as the kernel of attention, stays.
        config, loaded = copy.deepcopy(model.config), type(model.config).from_dict(values)
        vars(config).update({name: each for name, each in vars(loaded).items() if not name.startswith("_")})
        with torch.device("meta"):
            built: nn.Module = type(model)(config)
    except Exception:  # each model checks its config in its own way
        return None
    return built.eval()


def rebuilt(model: Any, changes: Changes, source: Callable[[str], str] = str) -> nn.Module | None:
    """The model of the changed config, sharing the tensors that `source` names. None says that they do not fit it."""
    if (built := outline(model, changes)) is None:
        return None
    ours = tensors(model)
    for name, empty in tensors(built).items():
        if (tensor := ours.get(source(name))) is None or tensor.shape != empty.shape:
            return None
        owner, _, leaf = name.rpartition(".")
        setattr(built.get_submodule(owner), leaf, tensor)
    if hasattr(model, "generation_config"):
        vars(built)["generation_config"] = copy.deepcopy(model.generation_config)
    return built


def set_caching(model: Any, caches: bool) -> bool:
    """Return the former setting. A cache of keys and values would grow with the depth in every call that waits."""
    config = model.config.get_text_config() if is_pretrained(model) else None
    if not hasattr(config, "use_cache"):
        return False
    before, config.use_cache = config.use_cache, caches  # type: ignore[union-attr]
    return bool(before)
