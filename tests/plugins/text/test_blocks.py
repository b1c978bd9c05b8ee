"""The kind `text` by itself."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer

import modelsel as ms
from modelsel import testing
from modelsel_text import Text


def sentences(n_rows, words=("red", "green", "box", "boxes", "of", "a", "tin")):
    rng = np.random.default_rng(0)
    return pd.Series([" ".join(rng.choice(words, rng.integers(1, 9))) for _ in range(n_rows)])


def learnt(kind, cells):
    return kind.learn(pd.Series(cells), np.ones(len(cells)))


@pytest.mark.parametrize(
    ("block", "options"),
    [
        ("words", {"token_pattern": r"\S+"}),
        ("pairs", {"token_pattern": r"\S+", "ngram_range": (2, 2)}),
        ("pieces", {"analyzer": "char_wb", "ngram_range": (2, 4)}),
    ],
)
def test_the_blocks_are_scikit_learns_tf_idf(block, options):
    cells = sentences(150)
    ours = Text().encode(learnt(Text(), cells), cells)[block]
    theirs = TfidfVectorizer(min_df=5, sublinear_tf=True, **options).fit_transform(cells)
    assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=0.005)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't STOP!", ["!", "dont", "stop"]),
        ("बहुत अच्छा", ["अच्छा", "बहुत"]),
        ("很好吃", ["吃", "好", "很"]),
        ("Cafe\N{COMBINING ACUTE ACCENT} café👍", ["café", "👍"]),
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert list(learnt(Text(), [text] * 5)["words"]) == words


def test_only_common_words_are_kept_by_name_and_a_long_text_counts_once():
    letter = "my account number is qqq and my name is zzz and I am cross"
    found = learnt(Text(), [*sentences(60), *["jjj box"] * 4, *[letter] * 9])
    assert {"box", "of"} <= found["words"].keys()
    assert not any(piece in repr(found) for piece in ("jj", "qq", "zz"))
    assert len(found["hashes"]) == 1


def test_a_word_of_two_rows_is_still_read():
    found = learnt(Text(), [*sentences(60), "jjj box", "jjj tin"])
    assert Text().encode(found, pd.Series(["jjj"]))["words"].nnz == 1


@given(st.lists(st.text() | st.none(), min_size=1, max_size=8))
def test_any_text_gives_rows_of_length_one_or_none(texts):
    cells = pd.Series(texts * 5, dtype=object)
    for name, part in Text().encode(learnt(Text(), cells), cells).items():
        assert part.shape[0] == len(cells)
        if part.ndim == 2:
            assert np.isin(part.multiply(part).sum(axis=1).round(9), [0, 1]).all(), name


def test_the_kit_passes_it():
    testing.check_column_kind(Text(), cells=sentences(60))


def test_a_bad_option_is_refused():
    with pytest.raises(ms.InputError, match="min_rows must be a whole number"):
        Text(0)
