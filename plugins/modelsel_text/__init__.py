"""The kinds of column that read text."""

import modelsel as ms
from modelsel_text._embedding import Embedding
from modelsel_text._text import Text

__all__ = ["Embedding", "Text", "modelsel_columns"]


@ms.hookimpl
def modelsel_columns() -> dict[str, type[ms.ColumnKind]]:
    return {"text": Text, "embedding": Embedding}
