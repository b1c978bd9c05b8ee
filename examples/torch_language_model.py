"""Remove feed-forward units from a pretrained GPT-2, against its loss on a text.

    python examples/torch_language_model.py BOOK.txt

Give it any plain text of 50,000 words or more, such as a book from Project Gutenberg. It needs `transformers`,
and downloads distilgpt2. vOBS is compared with the two usual rankings, and no model is retrained.
"""

import argparse
import copy
import time
from pathlib import Path

import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM, AutoTokenizer

import modelsel_torch

LENGTH = 128


def passages(tokens, seed, sizes=(32, 32, 64)):
    """Training, validation and test passages. The targets are the inputs, moved on by one token."""
    rows = torch.tensor(tokens[: len(tokens) // (LENGTH + 1) * (LENGTH + 1)]).view(-1, LENGTH + 1)
    if len(rows) < sum(sizes):
        raise SystemExit(
            f"The text has {len(tokens):,} tokens, but {sum(sizes) * (LENGTH + 1):,} are needed."
        )
    drawn = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(seed))[: sum(sizes)]]
    return [(part[:, :-1], part[:, 1:]) for part in drawn.split(sizes)]


def losses(model, rows):
    for inputs, targets in zip(*rows, strict=True):
        yield cross_entropy(model(inputs[None]).logits[0], targets)


@torch.no_grad()
def mean_loss(model, rows):
    return float(torch.stack(list(losses(model, rows))).mean())


def by_vobs(model, train, validation, share):
    return modelsel_torch.prune(model, train, validation, remove=share, layers="*.mlp.c_fc").module


def by_magnitude(model, train, validation, share):
    """Each unit's incoming and outgoing weights, by their norms. Each layer loses the same share."""
    blocks = [block.mlp for block in model.transformer.h]
    sizes = torch.stack([mlp.c_fc.weight.norm(dim=0) * mlp.c_proj.weight.norm(dim=1) for mlp in blocks])
    return without(model, sizes <= sizes.quantile(share, dim=1, keepdim=True))


def by_taylor(model, train, validation, share):
    """The squared first-order change in each passage's loss (Molchanov and others, 2019), on all rows."""
    weights, scores = [block.mlp.c_proj.weight for block in model.transformer.h], 0
    for loss in losses(model, [torch.cat(both) for both in zip(train, validation, strict=True)]):
        slopes = torch.autograd.grad(loss, weights)
        scores += torch.stack(
            [(w.detach() * slope).sum(1) ** 2 for w, slope in zip(weights, slopes, strict=True)]
        )
    return without(model, scores <= scores.quantile(share))


@torch.no_grad()
def without(model, removed):
    """A unit whose outgoing weights are 0 has no effect."""
    model = copy.deepcopy(model)
    for block, units in zip(model.transformer.h, removed, strict=True):
        block.mlp.c_proj.weight[units] = 0
    return model


METHODS = {"whole": lambda model, *_: model, "magnitude": by_magnitude, "taylor": by_taylor, "vobs": by_vobs}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("text", type=Path)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--remove", type=float, default=0.3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    given = parser.parse_args()
    text = " ".join(given.text.read_text(encoding="utf-8-sig").split())
    train, validation, test = passages(
        AutoTokenizer.from_pretrained(given.model)(text, verbose=False).input_ids, given.seed
    )
    model = AutoModelForCausalLM.from_pretrained(given.model, use_cache=False).eval()
    for name in given.methods:
        began = time.perf_counter()
        smaller = METHODS[name](model, train, validation, given.remove)
        seconds = time.perf_counter() - began
        print(f"{name:10} test loss {mean_loss(smaller, test):.3f}  {seconds:4.0f} s", flush=True)
