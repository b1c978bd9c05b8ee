import numpy as np
import pytest

import modelsel as ms
from modelsel import testing


class Centred(ms.ColumnKind):
    def learn(self, cells, weights):
        return float(cells.astype(float).mean())

    def encode(self, learnt, cells):
        return {"offset": cells.astype(float) - learnt}


class LearnsAgain(Centred):
    def encode(self, learnt, cells):
        return super().encode(self.learn(cells, None), cells)


class Remembers(Centred):
    def learn(self, cells, weights):
        self.mean = super().learn(cells, weights)

    def encode(self, learnt, cells):
        return super().encode(self.mean, cells)


class TakesNoText(Centred):
    def encode(self, learnt, cells):
        return {"offset": cells - learnt}


class TakesNoGaps(Centred):
    def encode(self, learnt, cells):
        return {"whole": [int(float(cell)) for cell in cells]}


def test_a_sound_kind_passes():
    testing.check_column_kind(Centred())
    testing.check_column_kind(Centred(), cells=np.arange(10))


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (LearnsAgain(), "for a few rows by themselves"),
        (Remembers(), "after learning from other cells"),
        (TakesNoText(), "raised TypeError for a file's text"),
        (TakesNoGaps(), "beside an empty cell"),
    ],
)
def test_a_faulty_kind_fails(kind, message):
    with pytest.raises(AssertionError, match=message):
        testing.check_column_kind(kind)
