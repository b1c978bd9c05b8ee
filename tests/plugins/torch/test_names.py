import inspect

import attrs
import pytest

import modelsel_torch

pytestmark = pytest.mark.ci

# Programs rely on these. A call may gain arguments at its end, and a class may gain members.
ARGUMENTS = {
    "tune": "module train validation loss by seed max_seconds progress learning_rate batch_size strategy",
    "prune": "module train validation loss remove strategy max_seconds progress layers refit max_rows batch_size seed",
    "TorchModel": "module input_shape groups learning_rate batch_size",
}
FIELDS = {"Tuned": ["module", "kappa", "result"], "Pruned": ["module", "result", "kept", "skipped"]}


def test_the_public_names_hold():
    assert sorted(modelsel_torch.__all__) == sorted([*ARGUMENTS, *FIELDS])
    for name, arguments in ARGUMENTS.items():
        assert " ".join(inspect.signature(getattr(modelsel_torch, name)).parameters).startswith(arguments)
    for name, fields in FIELDS.items():
        assert list(attrs.fields_dict(getattr(modelsel_torch, name)))[: len(fields)] == fields
