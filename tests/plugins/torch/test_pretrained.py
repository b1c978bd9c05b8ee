"""Hugging Face's own classes, small and with random weights."""

import copy

import pytest
import torch
from support import nets
from torch import nn

import modelsel as ms
from modelsel_torch import prune, tune

transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.ci

COMMON = {"vocab_size": 30, "bos_token_id": 1, "eos_token_id": 1, "pad_token_id": 0, "initializer_range": 0.1}
SIZES = COMMON | {"hidden_size": 24, "num_hidden_layers": 3, "num_attention_heads": 6}


def make(name, **options):
    family = name.removesuffix("LMHeadModel").partition("For")[0]
    width = {"GPT2": "n_inner", "DistilBert": "hidden_dim"}.get(family, "intermediate_size")
    config = getattr(transformers, f"{family}Config")(**SIZES | {width: 40} | options)
    return getattr(transformers, name)(config).eval()


def tokens(labels=None):
    inputs = torch.randint(2, 30, (48, 8))
    mask = (torch.arange(8) < torch.randint(4, 9, (48, 1))).long()
    labels = inputs.where(mask == 1, -100) if labels is None else labels
    return {"input_ids": inputs * mask, "attention_mask": mask, "labels": labels}


@torch.no_grad()
def own_chances(model, batch):
    """Training and validation rows on which any change of the outputs is a loss."""
    return [({"input_ids": batch["input_ids"]}, model(batch["input_ids"]).logits.softmax(-1))] * 2


@torch.no_grad()
def loaded_again(pruned, model, batch, folder):
    pruned.module.save_pretrained(folder)
    loaded, report = type(model).from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())
    assert torch.equal(loaded(**batch).logits, pruned.module(**batch).logits)
    assert set(loaded.state_dict()) <= set(model.state_dict())
    assert getattr(loaded.config, "use_cache", None) == getattr(model.config, "use_cache", None)
    return loaded


def check_that_it_ships(pruned, model, batch, folder):
    errors = [each(**batch).loss.item() for each in (model, loaded_again(pruned, model, batch, folder))]
    assert pruned.validation_errors == pytest.approx(errors, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "options", "labels"),
    [
        ("GPT2LMHeadModel", {"n_inner": None}, None),
        ("LlamaForCausalLM", {"num_key_value_heads": 3, "tie_word_embeddings": True}, None),
        ("Phi3ForCausalLM", {}, None),
        ("BertForMaskedLM", {}, None),
        ("DistilBertForSequenceClassification", {}, lambda: torch.randint(2, (48,))),
        ("BertForSequenceClassification", {"num_labels": 1}, lambda: torch.randn(48)),
        ("BertForSequenceClassification", {"num_labels": 3}, lambda: torch.randint(2, (48, 3)).float()),
    ],
)
def test_a_pruned_model_is_saved_and_loaded_by_its_own_library(tmp_path, name, options, labels):
    model, batch = make(name, **options), tokens(labels and labels())
    before = copy.deepcopy(model)
    pruned = prune(model, batch, batch, keep_parameters=0.8, max_seconds=0)
    assert nets.are_equal(model, before)
    assert model.config.to_dict() == before.config.to_dict()
    assert nets.size_of(pruned.module) <= 0.8 * nets.size_of(model)
    check_that_it_ships(pruned, model, batch, tmp_path)


@pytest.mark.parametrize(
    ("n_keys", "silent", "left"),
    [(6, [0, 3], (4, 4)), (3, [2, 3], (4, 2)), (2, [0, 5], (4, 2)), (1, [1, 2], (4, 1))],
)
def test_the_heads_that_do_nothing_go(tmp_path, n_keys, silent, left):
    model, batch = make("LlamaForCausalLM", num_key_value_heads=n_keys), tokens()
    for block in model.model.layers:
        block.self_attn.o_proj.weight.data.view(24, 6, 4)[:, silent] = 0
    pruned = prune(model, *own_chances(model, batch), remove=1 / 3, layers="*.q_proj")
    assert (pruned.module.config.num_attention_heads, pruned.module.config.num_key_value_heads) == left
    assert torch.allclose(pruned.module(**batch).logits, model(**batch).logits, atol=1e-5)
    loaded_again(pruned, model, batch, tmp_path)


def test_a_block_that_does_nothing_goes_with_its_entry_in_the_config(tmp_path):
    kinds = ["full_attention", "full_attention", "sliding_attention"]
    model = make(
        "Qwen2ForCausalLM",
        num_key_value_heads=2,
        layer_types=kinds,
        use_sliding_window=True,
        sliding_window=3,
    )
    for layer in (model.model.layers[1].self_attn.o_proj, model.model.layers[1].mlp.down_proj):
        layer.weight.data.zero_()
    batch = tokens()
    share = 1 - nets.size_of(model.model.layers[1]) / nets.size_of(model)
    pruned = prune(model, *own_chances(model, batch), keep_parameters=share + 1e-9)
    assert pruned.dropped == ("model.layers.1",)
    assert pruned.module.config.layer_types == kinds[::2]
    assert "model.layers.2.mlp.up_proj" in pruned.kept
    assert torch.allclose(pruned.module(**batch).logits, model(**batch).logits, atol=1e-5)
    loaded_again(pruned, model, batch, tmp_path)
    assert pruned.module.generate(batch["input_ids"][:1, :3], max_new_tokens=2, min_new_tokens=2).shape == (
        1,
        5,
    )


@pytest.mark.parametrize("family", ["GPT2LMHeadModel", "LlamaForCausalLM"])
def test_thousands_of_units_go_by_blocks_of_the_hessian(family):
    model, inputs = make(family, n_inner=400, intermediate_size=400), torch.randint(30, (64, 12))
    rows = inputs, model(inputs).logits.argmax(-1)  # these are no labels, so they are not shifted
    pruned = prune(model, rows, rows, remove=0.3, layers=["*.c_fc"] if "GPT2" in family else "*.up_proj")
    assert nets.size_of(model) - nets.size_of(pruned.module) == 360 * (49 if "GPT2" in family else 72)
    before, after = (
        nn.functional.cross_entropy(each(inputs).logits.mT, rows[1]).item() for each in (model, pruned.module)
    )
    assert pruned.validation_errors == pytest.approx((before, after), rel=1e-4)
    assert after < before


def test_single_weights_leave_the_vocabulary_and_add_no_bias(tmp_path):
    model, batch = make("LlamaForCausalLM"), tokens()
    pruned = prune(model, [batch, batch], [batch, batch], pattern="2:4")
    assert list(pruned.skipped) == ["lm_head"]
    assert len(pruned.kept) == 21
    check_that_it_ships(pruned, model, batch, tmp_path)


def test_an_encoder_and_decoder_takes_its_labels(tmp_path):
    config = transformers.T5Config(
        vocab_size=30, d_model=16, d_kv=4, d_ff=24, num_layers=2, num_heads=2, decoder_start_token_id=0
    )
    model, batch = transformers.T5ForConditionalGeneration(config).eval(), tokens(torch.randint(30, (48, 5)))
    check_that_it_ships(
        prune(model, batch, batch, keep_parameters=0.85, max_seconds=0), model, batch, tmp_path
    )


def test_targets_that_repeat_the_inputs_are_a_causal_models_labels():
    model, inputs = make("GPT2LMHeadModel"), (torch.randint(30, (48, 1)) + torch.arange(8)) % 30
    short = ms.strategy("online", max_steps=2, training_steps=15)
    tuned = tune(model, (inputs, inputs), (inputs, inputs), strategy=short, learning_rate=0.01)
    assert tuned.result.validation_error == pytest.approx(
        tuned.module(inputs, labels=inputs).loss.item(), rel=1e-4
    )
    assert tuned.result.validation_error < 1


def test_what_the_config_cannot_say_is_refused_or_cut_as_in_a_plain_module():
    model, batch = make("DistilBertForSequenceClassification"), tokens(torch.randint(2, (48,)))
    with pytest.raises(ms.InputError, match=r"leaves out 'distilbert\.transformer\.layer\.1\.ffn\.lin1'"):
        prune(model, batch, batch, remove=0.5, layers="*.0.ffn.lin1")
    with pytest.raises(
        ms.InputError, match="'pre_classifier' cannot be cut, because the config has no number"
    ):
        prune(model, batch, batch, remove=0.5, layers="pre_classifier")
    with pytest.raises(ms.InputError, match="keep_parameters cannot be below"):
        prune(model, batch, batch, keep_parameters=0.3)
    summary = prune(model, batch, batch, remove=0.5, max_seconds=0).summary()
    assert summary.count("left whole") == 1
    model.classifier = nn.Sequential(nn.Linear(24, 2))
    assert (
        prune(
            model, batch, batch, remove=0.5, layers="pre_classifier", max_seconds=0
        ).module.pre_classifier.out_features
        == 12
    )


@pytest.mark.parametrize("name", ["GPT2LMHeadModel", "DistilBertForSequenceClassification"])
def test_padding_that_fills_whole_columns_costs_nothing(name):
    model, batch = make(name), tokens(None if "GPT2" in name else torch.randint(2, (48,)))
    padded = {
        key: nn.functional.pad(each, (0, 9), value=-100 * (key == "labels")) if each.ndim > 1 else each
        for key, each in batch.items()
    }
    found, expected = (prune(model, each, each, pattern="2:4", batch_size=12) for each in (padded, batch))
    assert found.operations == expected.operations
    assert found.validation_errors[1] == pytest.approx(found.module(**padded).loss.item(), rel=1e-4)
    assert found.held_back_errors == pytest.approx(expected.held_back_errors, rel=1e-4)


class Wrapper(nn.Module):
    def __init__(self, model, gives_logits):
        super().__init__()
        self.model, self.gives_logits = model, gives_logits

    def forward(self, **inputs):
        return self.model(**inputs).logits if self.gives_logits else self.model(**inputs)


@pytest.mark.parametrize("gives_logits", [False, True])
@pytest.mark.parametrize("name", ["GPT2LMHeadModel", "BertForMaskedLM"])
def test_a_wrapper_keeps_the_meaning_of_the_labels(name, gives_logits):
    model, batch = make(name, tie_word_embeddings=False), tokens()
    pruned = prune(Wrapper(model, gives_logits), batch, batch, unit="weight", remove=0.2)
    assert pruned.validation_errors == pytest.approx(
        [each(**batch).loss.item() for each in (model, pruned.module.model)], rel=1e-4
    )


def test_stacked_experts_are_named_as_left_whole():
    model, batch = make("MixtralForCausalLM", num_key_value_heads=2), tokens()
    assert "model.layers.0.mlp.experts" in prune(model, batch, batch, pattern="2:4").skipped
