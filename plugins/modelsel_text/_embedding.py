"""The kind `embedding`: a text's words, and its place in the space of a pretrained sentence model."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

import modelsel as ms
from modelsel_text._text import Floats, Text, texts_of

if TYPE_CHECKING:
    import pandas as pd

_TEXTS_AT_ONCE = 32
_MOST_TOKENS = 256


@attrs.frozen
class Embedding(Text):
    """Text, with a further block for the mean of a sentence model's token vectors. It needs the extra `embeddings`.

    Parameters
    ----------
    min_rows : int, default 5
        As for `Text`.
    model : str, default "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
        A name on the Hugging Face Hub, or a folder. A saved model holds only this name, and needs it to predict.
    """

    model: str = attrs.field(
        default="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", converter=str, kw_only=True
    )

    def encode(self, learnt: Any, cells: pd.Series) -> Mapping[str, Any]:
        texts, rows = np.unique(np.array(texts_of(cells), dtype=object), return_inverse=True)
        return {**super().encode(learnt, cells), "meaning": _embedded(self.model, texts.tolist())[rows]}


def _embedded(name: str, texts: list[str]) -> Floats:
    """Each vector has a length of 1, and that of an empty text is 0."""
    tokenizer, model = _loaded(name)
    vectors = np.zeros((len(texts), model.config.hidden_size))
    order = sorted(
        (at for at, text in enumerate(texts) if text), key=lambda at: len(texts[at])
    )  # to spare padding
    most = min(_MOST_TOKENS, tokenizer.model_max_length, model.config.max_position_embeddings)
    for start in range(0, len(order), _TEXTS_AT_ONCE):
        rows = order[start : start + _TEXTS_AT_ONCE]
        given = tokenizer(
            [texts[at] for at in rows], padding=True, truncation=True, max_length=most, return_tensors="pt"
        )
        sums = (model(**given).last_hidden_state * given["attention_mask"][..., None]).sum(dim=1)
        vectors[rows] = (sums / sums.norm(dim=1, keepdim=True)).float().numpy()
    return vectors


@lru_cache(maxsize=2)
def _loaded(name: str) -> tuple[Any, Any]:
    """A saved model may name any model, so neither its code nor a pickle of its weights is run."""
    try:
        from transformers import AutoModel, AutoTokenizer

        model = AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
        return AutoTokenizer.from_pretrained(name, trust_remote_code=False), model.requires_grad_(False)
    except ImportError as error:
        raise ms.ModelselError(
            "The kind 'embedding' needs PyTorch and transformers. Install the extra 'embeddings'."
        ) from error
    except OSError as error:
        raise ms.InputError(
            f"the sentence model {name!r} did not load: {str(error).splitlines()[0]}"
        ) from error
