"""A member that is declared wrongly is an error, wherever the part is used."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from support.outside import Elimination, Huber, Waves

import modelsel as ms
from modelsel import testing
from modelsel._interfaces import capabilities
from modelsel._interfaces.protocols import PROTOCOLS

GUIDE = Path(__file__).parents[2] / "docs/guides/custom-parts.md"
X = np.random.default_rng(0).normal(size=(20, 2))
WRONG = [
    (ms.Kernel, "with_hyperparameters", lambda self: self, "must be a method that takes (values)"),
    (ms.Kernel, "for_rows", lambda self, X: self, "must be a method that takes (X, input_groups, rng)"),
    (Waves, "hyperparameters", lambda self: {"width": 1.0}, "needs with_hyperparameters too"),
    (Waves, "with_hyperparameters", lambda self, values: self, "needs hyperparameters too"),
    (Waves, "hyperparameter_gradient", lambda *given: 0, "needs with_hyperparameters too"),
    (Waves, "design_matrix", lambda self, X: X, "needs is_linear = True too"),
    (Waves, "is_linear", lambda self: False, "must be False or True, not <bound method"),
    (Huber, "link", "log", "must be a method that takes (mean), but it is 'log'"),
    (Huber, "support", "counts", "must be 'real' or 'non-negative'"),
    (Huber, "link_name", "probit", "must be None or 'identity'"),
    (Huber, "link_name", "log", "= 'log' needs mean too"),
    (Elimination, "is_smooth", False, "= False needs proximal too"),
    (Elimination, "zeroing_kappa", lambda *given: 0, "needs proximal too"),
    (
        ms.Lasso,
        "proximal",
        lambda self, weights, step: weights,
        "must be a method that takes (weights, kappa,",
    ),
]


@pytest.mark.parametrize(("base", "member", "wrong", "complaint"), WRONG)
def test_a_wrong_declaration_is_refused_by_name(base, member, wrong, complaint):
    part = type("Faulty", (base,), {member: wrong})()
    (role,) = (each.__name__.lower() for each in PROTOCOLS if isinstance(part, each))
    uses = [
        lambda: ms.Problem(X, X[:, 0], **{role: part}),
        lambda: ms.AdaptiveRegressor(**{"model": "linear", role: part}).fit(X, X[:, 0]),
        lambda: getattr(testing, f"check_{role}")(part),
        testing.parametrize_with_checks([part]).args[1][0].values[0],
    ]
    for use in uses:
        with pytest.raises(ms.PluginError, match=re.escape(f"Faulty.{member} {complaint}")):
            use()


def test_a_subclass_may_reset_a_flag_that_an_inherited_shortcut_needs():
    model = type("Reset", (ms.Linear,), {"is_linear": False})()
    assert capabilities.design_matrix(ms.Problem(X, X[:, 0], model).model, X) is None


@pytest.mark.parametrize("interface", PROTOCOLS)
def test_every_optional_member_is_in_a_protocol_that_the_docs_show(interface):
    optional = {name for name in vars(interface) if name[0] != "_"} - interface.__abstractmethods__
    protocols = PROTOCOLS[interface]
    assert sorted(name for members in protocols.values() for name in members) == sorted(optional)
    docstring, guide = " ".join(inspect.getdoc(interface).split()), GUIDE.read_text(encoding="utf-8")
    for title, members in protocols.items():
        listed = re.search(rf"- {title}: (.*?)\.", docstring)[1]
        assert set(re.findall(r"`(\w+)`", listed)) == set(members)
        assert [word for word in (title, *(f"`{name}" for name in members)) if word not in guide] == []
