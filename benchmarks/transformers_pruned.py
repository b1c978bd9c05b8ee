"""Pruning pretrained transformers: whether they ship, what they lose, and single weights beside SparseGPT.

    transformers_pruned.py weights BOOK.txt OTHER.txt    distilgpt2 at 50% and at 2:4, calibrated on the first text
    transformers_pruned.py language BOOK.txt             SmolLM2-135M at 70% of its parameters
    transformers_pruned.py reviews REVIEWS.csv           DistilBERT at 70%; the file has the columns text and label

It needs torch and transformers, and downloads the models.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd
import torch
import transformers
from sparsegpt import sparsegpt

import modelsel_torch

LENGTH = 128
LOAD = """
import sys
sys.modules["modelsel"] = sys.modules["modelsel_torch"] = None
import torch, transformers
folder, name = sys.argv[1:]
inputs, expected = torch.load(folder + "/check.pt")
found = getattr(transformers, name).from_pretrained(folder)(**inputs).logits
print("loaded without modelsel; the outputs differ by", (found - expected).abs().max().item())
"""


def passages(path, name, seed, sizes):
    text = " ".join(path.read_text(encoding="utf-8-sig").split())
    tokens = transformers.AutoTokenizer.from_pretrained(name)(text, verbose=False).input_ids
    rows = torch.tensor(tokens[: len(tokens) // LENGTH * LENGTH]).view(-1, LENGTH)
    drawn = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(seed))[: sum(sizes)]]
    return [{"input_ids": each, "labels": each} for each in drawn.split(sizes)]


@torch.no_grad()
def loss_of(model, rows):
    parts = rows["input_ids"].split(4)
    return sum(float(model(each, labels=each).loss) for each in parts) / len(parts)


def timed(run, *given, **named):
    began, found = time.perf_counter(), run(*given, **named)
    return found, time.perf_counter() - began


@torch.no_grad()
def ship(model, inputs):
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        torch.save((inputs, model(**inputs).logits), f"{folder}/check.pt")
        subprocess.run([sys.executable, "-c", LOAD, folder, type(model).__name__], check=True)


def weights(paths, seed, name="distilbert/distilgpt2"):
    train, validation, test = passages(paths[0], name, seed, (32, 32, 48))
    tests = [test, *(passages(each, name, seed, (32,))[0] for each in paths[1:])]
    model = transformers.AutoModelForCausalLM.from_pretrained(name).eval()
    whole = [loss_of(model, each) for each in tests]
    print("whole: test losses", *(f"{each:.3f}" for each in whole))
    calibration = torch.cat([train["input_ids"], validation["input_ids"]])
    for share, size in ((0.5, {"remove": 0.5}), (None, {"pattern": "2:4"})):
        ours = partial(modelsel_torch.prune, model, train, validation, unit="weight", **size)
        methods = {
            "vobs": lambda ours=ours: ours().module,
            "SparseGPT": partial(sparsegpt, model, calibration, share),
            "obs": lambda ours=ours: ours(strategy="obs").module,  # the same without the validation gradient
        }
        for method, run in methods.items():
            sparse, seconds = timed(run)
            rises = (
                f"{loss_of(sparse, each) - before:.3f}" for each, before in zip(tests, whole, strict=True)
            )
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            print(
                size, method, "rises", *rises, f"in {seconds:.0f} s; peak so far {peak:.2f} GiB", flush=True
            )
            del sparse


def language(paths, seed, name="HuggingFaceTB/SmolLM2-135M"):
    train, validation, test = passages(paths[0], name, seed, (32, 32, 32))
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    pruned = modelsel_torch.prune(model, train, validation, keep_parameters=0.7)
    print(pruned.summary())
    for label, each in (("whole", model), ("pruned", pruned.module)):
        print(label, "test loss {:.3f} in {:.1f} s".format(*timed(loss_of, each, test)))
    print(
        {
            key: value
            for key, value in pruned.module.config.to_dict().items()
            if getattr(model.config, key, value) != value
        }
    )
    ship(pruned.module, {"input_ids": test["input_ids"][:2]})


def reviews(paths, seed, name="distilbert/distilbert-base-uncased-finetuned-sst-2-english"):
    table, tokenizer = (
        pd.read_csv(paths[0]).sample(frac=1, random_state=seed),
        transformers.AutoTokenizer.from_pretrained(name),
    )

    def batches(rows):
        rows = rows.iloc[rows.text.str.len().argsort()]
        for part in (rows[first : first + 16] for first in range(0, len(rows), 16)):
            encoded = tokenizer(
                part.text.tolist(), padding=True, truncation=True, max_length=LENGTH, return_tensors="pt"
            )
            yield {**encoded, "labels": torch.tensor(part.label.tolist())}

    @torch.no_grad()
    def accuracy(model):
        return torch.cat([model(**each).logits.argmax(1) == each["labels"] for each in test]).double().mean()

    train, validation, test = (
        list(batches(each)) for each in (table[:500], table[500:1000], table[1000:2500])
    )
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name).eval()
    pruned = modelsel_torch.prune(model, train, validation, keep_parameters=0.7)
    print(pruned.summary())
    for label, each in (("whole", model), ("pruned", pruned.module)):
        print(label, "test accuracy {:.3f} in {:.1f} s".format(*timed(accuracy, each)))
    ship(pruned.module, test[0])


if __name__ == "__main__":
    parts = {each.__name__: each for each in (weights, language, reviews)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    torch.set_num_threads(1)
    parts[given.part](given.files, given.seed)
