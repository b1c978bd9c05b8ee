import re
import runpy
from pathlib import Path

import pytest
import torch

pytestmark = pytest.mark.ci

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_the_convolutional_net_keeps_its_accuracy_with_half_the_weights(capsys):
    runpy.run_path(str(EXAMPLES / "torch_convolutional.py"), run_name="__main__")
    tuned, pruned = re.findall(r"test accuracy (\S+) with (\d+) weights", capsys.readouterr().out)
    assert min(float(tuned[0]), float(pruned[0])) > 0.93
    assert int(pruned[1]) < 0.6 * int(tuned[1])


def test_each_ranking_of_a_language_model_spares_the_units_that_matter():
    """A small random GPT-2 stands in for the pretrained one. Half of its units have no effect."""
    transformers = pytest.importorskip("transformers")
    example = runpy.run_path(str(EXAMPLES / "torch_language_model.py"))
    sizes = {"n_embd": 8, "n_layer": 2, "n_head": 2, "vocab_size": 20, "bos_token_id": 0, "eos_token_id": 0}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(initializer_range=0.5, **sizes)).eval()
    model = example["without"](model, [torch.arange(32) % 2 == 0] * 2)
    *rows, test = example["passages"](torch.randint(20, (2000,)).tolist(), 0, sizes=(4, 4, 4))
    assert torch.equal(test[0][:, 1:], test[1][:, :-1])
    losses = {
        name: example["mean_loss"](method(model, *rows, 0.3), test)
        for name, method in example["METHODS"].items()
    }
    assert losses["magnitude"] == losses["taylor"] == losses["whole"]
    assert losses["vobs"] <= losses["whole"] + 1e-4
