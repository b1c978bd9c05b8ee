"""The checks of a regularizer that is not smooth. Each planted fault is in an otherwise correct part."""

import numpy as np
import pytest
from support.lassos import Absolute, Sum

import modelsel as ms
from modelsel import testing

ABSOLUTE, GROUPS = Absolute(), ms.GroupLasso()
LAYOUT = ms.Linear().layout(6, 2)


@pytest.mark.parametrize(
    "regularizer",
    [
        ms.Lasso("layer"),
        ms.ElasticNet(),
        GROUPS,
        ms.GroupLasso("layer", separate=True),
        ABSOLUTE,
        Sum(ms.Lasso(), GROUPS),
    ],
    ids=["lasso", "net", "group", "separate", "outside", "outside sum"],
)
@pytest.mark.parametrize("layout", [LAYOUT, pytest.param(None, marks=pytest.mark.ci)], ids=["one", "all"])
def test_correct_ones_pass(regularizer, layout):
    testing.check_regularizer(regularizer, layout=layout)


def eager(weights, kappa, layout, step):
    """Right wherever it is not 0."""
    return ABSOLUTE.proximal(weights, kappa, layout, step) * (
        ABSOLUTE.proximal(weights, kappa, layout, 3 * step) != 0
    )


def signs_by_division(weights, kappa, layout):
    return kappa[0] * layout.penalized * weights / np.sqrt(weights**2)


FAULTS = {
    "step ignored": (
        ABSOLUTE,
        "proximal",
        lambda w, k, at, step: ABSOLUTE.proximal(w, k, at, 1.0),
        "proximal gives",
    ),
    "bias shrunk": (
        ABSOLUTE,
        "proximal",
        lambda w, k, at, step: w - np.clip(w, -step * k, step * k),
        "proximal gives",
    ),
    "no exact zeros": (
        ABSOLUTE,
        "proximal",
        lambda *given: ABSOLUTE.proximal(*given) + 1e-13,
        "proximal gives",
    ),
    "too many zeros": (ABSOLUTE, "proximal", eager, "proximal gives .* has a lower cost"),
    "flag left out": (ABSOLUTE, "is_smooth", True, "gradient jumps .* Set is_smooth = False"),
    "zero over zero": (ABSOLUTE, "gradient", signs_by_division, "gradient must return finite numbers"),
    "blocks too small": (
        GROUPS,
        "block_labels",
        lambda at: np.arange(len(at.layer)),
        "block_labels is given, but",
    ),
    "blocks too large": (
        ABSOLUTE,
        "block_labels",
        lambda at: at.layer,
        "block_labels .* only part of a block",
    ),
    "negative labels": (GROUPS, "block_labels", lambda at: at.input, "block_labels must give each weight"),
    "mean for largest": (
        ABSOLUTE,
        "zeroing_kappa",
        lambda g, at: np.abs(g).mean()[None],
        "zeroing_kappa gives",
    ),
    "never zero": (ABSOLUTE, "zeroing_kappa", lambda g, at: np.array([np.inf]), "zeroing_kappa gives"),
}


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("fault", FAULTS)
def test_the_member_at_fault_is_named(fault):
    part, member, wrong, complaint = FAULTS[fault]
    faulty = type("Faulty", (type(part),), {member: staticmethod(wrong) if callable(wrong) else wrong})
    with pytest.raises(AssertionError, match=rf"^Faulty\.{complaint}"):
        testing.check_regularizer(faulty(), layout=LAYOUT)
