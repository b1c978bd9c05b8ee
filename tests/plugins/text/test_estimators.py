"""Text through the whole pipeline."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import modelsel as ms
from modelsel_text import Embedding

FILLERS = [f"{first}{second}e" for first in "bcdfgh" for second in "aiou"]


def reviews(n_rows, seed, good="lovely", bad="broken", fillers=FILLERS, space=" "):
    rng = np.random.default_rng(seed)
    texts = pd.Series([space.join(rng.choice([*fillers, good, bad], 10)) for _ in range(n_rows)])
    X = pd.DataFrame({"review": texts, "x": rng.normal(size=n_rows)})
    truth = texts.str.count(good) - texts.str.count(bad) + X["x"]
    return X, (truth + rng.normal(0, 0.3, n_rows)).rename("y"), truth


def linear(**options):
    return ms.AdaptiveRegressor(ms.Linear(), random_state=0, **options)


@pytest.fixture(scope="module")
def fitted():
    X, y, _ = reviews(300, 0)
    X.loc[5, "review"] += " Zebedee"
    return linear().fit(X, y)


def test_the_words_predict_and_are_shown(fitted):
    X, _, truth = reviews(200, 1)
    assert np.mean((fitted.predict(X) - truth) ** 2) < 0.1
    assert "higher      'lovely'\n  lower       'broken'\n" in fitted.summary()


def test_a_script_without_spaces_is_found_by_default():
    options = {"good": "好", "bad": "坏", "fillers": list("的一是在不了有和人这中大为上个国"), "space": ""}
    (X, y, _), (new, _, truth) = reviews(300, 0, **options), reviews(200, 1, **options)
    assert np.mean((linear().fit(X, y).predict(new) - truth) ** 2) < 0.15


def test_a_saved_model_predicts_alike_and_holds_no_rare_word(fitted, tmp_path):
    ms.save(fitted, tmp_path / "model.json")
    X = reviews(30, 1)[0]
    X.loc[0, "review"] = None
    loaded = ms.load(tmp_path / "model.json")
    assert_array_equal(loaded.predict(X), fitted.predict(X))
    assert_allclose(loaded.predict(X.iloc[3].to_dict()), fitted.predict(X)[3])
    assert loaded.summary() == fitted.summary()
    assert "lovely" in (written := (tmp_path / "model.json").read_text())
    assert "zeb" not in written.lower()
    assert b"zeb" not in pickle.dumps(fitted).lower()


def test_words_that_tell_nothing_flatter_no_validation_error():
    """With as many words as rows, effects from the rows themselves would explain the noise."""
    X, _, _ = reviews(150, 0, fillers=[first + second for first in FILLERS for second in "klmnprst"])
    y = X["x"] + np.random.default_rng(5).normal(size=150)
    declared, without = linear(columns={"review": "text"}).fit(X, y), linear().fit(X[["x"]], y)
    assert declared.results_[0].validation_error > 0.93 * without.results_[0].validation_error


@pytest.mark.ci
@pytest.mark.parametrize(
    "options",
    [{}, {"terms": "auto"}, {"terms": "review + x", "columns": {"review": "text"}}, {"loss": "quantile"}],
    ids=str,
)
def test_every_kind_of_model_reads_it(options):
    (X, y, _), (new, observed, truth) = reviews(300, 0), reviews(400, 1)
    model = ms.AdaptiveRegressor(random_state=0, **options).fit(X, y)
    assert np.mean((model.predict(new) - truth) ** 2) < 0.15
    lower, upper = model.predict_interval(new).T
    assert 0.83 < np.mean((lower <= observed) & (observed <= upper)) < 0.97


@pytest.mark.ci
def test_names_that_repeat_are_read_by_their_words_too():
    rng = np.random.default_rng(0)
    jobs = pd.Series([f"{rank} {field}" for rank in ("chief", "junior") for field in FILLERS])
    X = pd.DataFrame({"job": rng.choice(jobs[1:], 300)})
    model = ms.AdaptiveRegressor(candidates=["linear"], random_state=0)
    model.fit(X, X["job"].str.contains("chief") + rng.normal(0, 0.3, 300))
    assert model.predict({"job": jobs[0]}) > 0.75


@pytest.mark.ci
def test_the_command_line_reports_the_words_of_each_class(modelsel, tmp_path):
    X, y, _ = reviews(300, 0, good="<b>", bad="broken")
    X.assign(mood=np.where(y > 0, "glad", "sad")).to_csv(table := tmp_path / "t.csv", index=False)
    saved, page = tmp_path / "m.json", tmp_path / "r.html"
    ran = modelsel("fit", table, "--target", "mood", "--model", "linear", "--out", saved, "--report", page)
    assert "toward 'sad'   'broken'" in ran.out
    assert "Words that matter in review" in page.read_text()
    assert "component" not in page.read_text().partition("Effects of the main inputs")[2]
    assert modelsel("predict", saved, table).out.count("\n") == 301


@pytest.mark.ci
def test_embeddings_are_the_mean_token_vectors_of_a_model_in_a_folder(tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "lovely", "broken", *FILLERS]
    tokenizer = transformers.BertTokenizer(vocab={word: number for number, word in enumerate(vocabulary)})
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    net = transformers.BertModel(transformers.BertConfig(vocab_size=len(vocabulary), **sizes)).eval()
    for each in (tokenizer, net):
        each.save_pretrained(tmp_path)
    kind, cells = Embedding(model=tmp_path), pd.Series(["lovely", None, "broken bae cie"])
    found = kind.encode(kind.learn(cells, np.ones(3)), cells)["meaning"]
    with torch.no_grad():
        mean = net(**tokenizer("lovely", return_tensors="pt")).last_hidden_state[0].mean(dim=0).numpy()
    assert_allclose(found[:2], [mean / np.linalg.norm(mean), 0 * mean], atol=1e-5)

    X, y, _ = reviews(100, 0)
    ms.save(model := linear(columns={"review": kind}).fit(X, y), tmp_path / "m.json")
    assert_array_equal(ms.load(tmp_path / "m.json").predict(X), model.predict(X))
