"""What a plugin's candidate has learnt."""

import json
import pickle
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
from saving.samples import Bumps, fitted
from scipy.sparse import csr_array

import modelsel as ms
from modelsel._saving.document import VERSION
from modelsel._saving.plain import read_plain, write_plain

ENDLESS = []
ENDLESS.append(ENDLESS)


@pytest.mark.parametrize(
    "data",
    [
        {"a": [None, True, 2**70, -0.0, "é"], (1, 2): (np.inf, {}), 3: {"number": "nan"}},
        np.array([[0.1, np.nan], [-np.inf, 2]], np.float32),
        np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        np.array([2**64 - 1], np.uint64),
        np.array(["a", "bcd"]),
        np.array(1.5),
        np.zeros((0, 3), np.int16),
        np.zeros((2, 0, 4), bool),
        np.float32(0.1),
        np.int64(3),
    ],
    ids=repr,
)
def test_plain_data_comes_back_with_its_types_shapes_and_order(data):
    again = read_plain(json.loads(json.dumps(write_plain(data), allow_nan=False)))
    assert repr(again) == repr(data)
    if not isinstance(data, dict):
        assert pickle.dumps(again) == pickle.dumps(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"parts": [1, len]}, r"learnt\['parts'\]\[1\] is of the type builtin_function"),
        ({"model": ms.Linear()}, "of the type Linear"),
        ({frozenset(): 1}, "learnt's key is"),
        (OrderedDict(), "OrderedDict"),
        (csr_array(np.eye(2)), "csr_array"),
        (np.ma.array([1.0]), "MaskedArray"),
        (np.array([None]), "NumPy's type object"),
        (np.array([1j]), "complex128"),
        (ENDLESS, "nested without end"),
    ],
)
def test_anything_else_is_refused_with_its_place(data, cause):
    with pytest.raises(ms.InputError, match=cause):
        write_plain(data)


@pytest.mark.parametrize(
    "written",
    [
        {"kind": "model", "name": "linear", "options": {}, "package": "modelsel"},
        {"type": "object", "shape": [1], "order": "C", "values": [1]},
    ],
)
def test_learnt_data_can_name_no_part_and_no_other_type(written):
    with pytest.raises(ValueError, match="no plain data"):
        read_plain(written)


def test_a_candidate_needs_its_plugin(path):
    with pytest.raises(ms.InputError, match="Cannot save a Bumps: no plugin offers"):
        ms.save(fitted("plugin"), path)
    with pytest.raises(ms.PluginError, match="needs a plugin with the candidate 'bumps'"):
        ms.load(Path(__file__).parent / f"version-{VERSION}" / "plugin.json")


def test_saving_names_the_candidate_whose_data_is_not_plain(path, plugin, monkeypatch):
    fit = Bumps.fit
    monkeypatch.setattr(Bumps, "fit", lambda self, rows: fit(self, rows) | {"seen": set()})
    with pytest.raises(ms.InputError, match=r"what Bumps has learnt: learnt\['seen'\] is of the type set"):
        ms.save(fitted("plugin"), path)
    assert not path.exists()
