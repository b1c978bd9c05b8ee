"""Each planted fault is one wrong member of an otherwise correct part."""

import re

import numpy as np
import pytest
from support.outside import Elimination, Huber, Waves

import modelsel as ms
from modelsel import testing
from modelsel._interfaces import capabilities

WAVES, HUBER, ELIMINATION, DECAY = Waves(), Huber(), Elimination(), ms.WeightDecay()
SOFTMAX = ms.Problem(np.eye(4), [0, 1, 0, 1], loss="softmax", validation=2).loss
BUFFERS = {}


def scaling_in_place(weights, X):
    outputs = WAVES.outputs(weights, X)
    X *= 2
    return outputs


def subtracting_in_place(outputs, targets):
    outputs -= targets
    return HUBER.gradient(outputs, 0)


def reusing_a_buffer(weights, X, cotangent):
    buffer = BUFFERS.setdefault(len(weights), np.empty(len(weights)))
    buffer[:] = WAVES.vjp(weights, X, cotangent)
    return buffer


def transposed(weights, X):
    jacobian = WAVES.jacobian(weights, X)
    return jacobian.T.reshape(jacobian.shape)


def bias_first(n_inputs, n_outputs):
    right = WAVES.layout(n_inputs, n_outputs)
    return ms.Layout(
        layer=right.layer,
        input=right.input[::-1],
        unit=right.unit,
        source=right.source,
        is_bias=right.is_bias[::-1],
    )


FAULTS = {
    "wrong sign": (WAVES, "vjp", lambda w, X, c: -WAVES.vjp(w, X, c)),
    "off by a ten-thousandth": (WAVES, "jvp", lambda w, X, t: 1.0001 * WAVES.jvp(w, X, t)),
    "dropped second order": (WAVES, "second_order", lambda w, X, c, t: 0 * w),
    "Gauss-Newton for exact": (WAVES, "hessian", lambda w, X, h, c: WAVES.hessian(w, X, h, None)),
    "root of a negative curvature": (WAVES, "hessian", lambda w, X, h, c: WAVES.hessian(w, X, abs(h), c)),
    "transposed Jacobian": (WAVES, "jacobian", lambda w, X: WAVES.jacobian(w, X).T),
    "transposed and reshaped": (WAVES, "jacobian", transposed),
    "right for one output only": (WAVES, "vjp", lambda w, X, c: WAVES.vjp(w, X, c[:, ::-1])),
    "mutated X": (WAVES, "outputs", scaling_in_place),
    "reused buffer": (WAVES, "vjp", reusing_a_buffer),
    "unseeded generator": (
        WAVES,
        "initial_weights",
        lambda X, k, rng: WAVES.initial_weights(X, k, np.random.default_rng()),
    ),
    "too few weights": (WAVES, "initial_weights", lambda X, k, rng: np.zeros(X.shape[1] * k)),
    "misplaced bias": (WAVES, "layout", bias_first),
    "not linear": (WAVES, "is_linear", True),
    "missing factor 2": (HUBER, "gradient", lambda f, y: HUBER.gradient(f, y) / 2),
    "wrong beyond the kink": (HUBER, "hessian", lambda f, y: np.full_like(f, 2.0)),
    "mutated outputs": (HUBER, "gradient", subtracting_in_place),
    "mean for rows": (HUBER, "value", lambda f, y: HUBER.value(f, y).mean()),
    "divided by the rows": (HUBER, "value", lambda f, y: HUBER.value(f, y) / len(f)),
    "negative loss": (HUBER, "value", lambda f, y: HUBER.value(f, y) - 1),
    "not a number": (HUBER, "mean", lambda f: f * np.nan),
    "flat targets": (HUBER, "targets", lambda y: y.astype(float)),
    "negative information": (HUBER, "expected_hessian", lambda f, y: -np.ones_like(f)),
    "information of all rows": (HUBER, "expected_hessian", lambda f, y: np.full_like(f, f.var() + 1)),
    "shares ignored": (HUBER, "measure_dispersion", lambda f, y, shares: np.square(f - y).mean()),
    "no dispersion": (HUBER, "measure_dispersion", lambda f, y, shares: 0.0),
    "a number for a loss": (HUBER, "estimate_parameters", lambda *given: 1.5),
    "never settled": (ms.Tweedie(), "estimate_parameters", lambda *given: planted(*FAULTS["never settled"])),
    "density without its dispersion": (
        HUBER,
        "log_density",
        lambda f, y, weights, _: -weights * HUBER.value(f, y),
    ),
    "parameter ignored": (ms.Tweedie(), "free_parameters", lambda: np.zeros(1)),
    "a bias among the groups": (DECAY, "random_effects", lambda layout: layout.layer >= 0),
    "diagonal only": (SOFTMAX, "hessian", lambda f, y: SOFTMAX.hessian(f, y).diagonal(axis1=1, axis2=2)),
    "penalized bias": (DECAY, "value", lambda w, k, layout: DECAY.value(w, k, layout) + w[-1] ** 2),
    "halved gradient": (ELIMINATION, "gradient", lambda *given: ELIMINATION.gradient(*given) / 2),
    "tangent ignored": (ELIMINATION, "hessian_product", lambda w, k, at, t: ELIMINATION.gradient(w, k, at)),
    "width taken as fixed": (ELIMINATION, "mixed_product", lambda *a: ELIMINATION.mixed_product(*a) * [1, 0]),
    "wrong fast path": (ELIMINATION, "hessian", lambda *given: abs(ELIMINATION.hessian(*given))),
    "start at zero": (ELIMINATION, "initial_kappa", lambda stiffness, layout: np.zeros(2)),
    "crash": (ELIMINATION, "gradient", lambda w, k, layout: k[2]),
    "not quadratic": (ELIMINATION, "is_quadratic", True),
    "not separable": (ms.Quadratic([np.eye(3) + 1]), "is_separable", True),
}
NOT_TWO_NUMBERS = {
    "mutated X": "changed its argument X from [[",
    "mutated outputs": "changed its argument outputs from [[",
    "too few weights": "shape (2,), not (3,)",
    "mean for rows": "shape (), not (4,)",
    "flat targets": "shape (4,), not (4, outputs)",
    "negative loss": "must be 0 or more, but is [-",
    "not a number": "must return finite numbers, but returned [[nan]",
    "negative information": "has the eigenvalue -1",
    "no dispersion": "must be above 0, but is 0",
    "a number for a loss": "must return a Loss, not 1.5",
    "never settled": "must return the loss itself",
    "start at zero": "must be above 0, but is [0., 0.]",
    "a bias among the groups": "some of those weights have no penalty",
    "crash": "raised IndexError",
}


def planted(part, member, wrong):
    faulty = type("Faulty", (type(part),), {member: staticmethod(wrong) if callable(wrong) else wrong})
    return faulty(part.matrices) if isinstance(part, ms.Quadratic) else faulty()


def check(part):
    if isinstance(part, ms.Model):
        return testing.check_model(part)
    return testing.check_loss(part) if isinstance(part, ms.Loss) else testing.check_regularizer(part)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_member_at_fault_is_named_with_the_evidence(fault):
    with pytest.raises(AssertionError, match=rf"^Faulty\.{FAULTS[fault][1]} ") as caught:
        check(planted(*FAULTS[fault]))
    complaint = str(caught.value).splitlines()[0]
    if fault in NOT_TWO_NUMBERS:
        assert NOT_TWO_NUMBERS[fault] in complaint
    else:
        claimed, right = re.search(r"gives ([-+.e\d]+).*?, against ([-+.e\d]+) from", complaint).groups()
        assert float(claimed) != float(right)


@pytest.mark.parametrize(
    "fault", ["wrong sign", "dropped second order", "missing factor 2", "halved gradient"]
)
def test_separate_cases_blame_the_cause_and_not_what_builds_on_it(fault):
    blamed = []
    for case in testing.parametrize_with_checks([planted(*FAULTS[fault])]).args[1]:
        try:
            case.values[0]()
        except AssertionError as error:
            blamed.append(str(error).split()[0])
    assert set(blamed) == {f"Faulty.{FAULTS[fault][1]}"}


def test_a_failure_shows_both_numbers_and_the_example():
    with pytest.raises(AssertionError) as caught:
        check(planted(*FAULTS["missing factor 2"]))
    message = str(caught.value)
    claimed, right = re.search(r"gives (\S+) at .* against (\S+) from finite differences", message).groups()
    assert float(right) == pytest.approx(2 * float(claimed))
    assert "outputs = [[" in message
    assert len(message) < 500


@pytest.mark.parametrize(
    ("loss", "member", "wrong", "complaint"),
    [
        (HUBER, "support", "non-negative", "takes a further row of -1"),
        (ms.Tweedie(), "support", "real", "refuses a further row of -1"),
        (ms.Tweedie(), "support", "positive", "takes a further row of 0"),
        (ms.Tweedie(), "support", "unit", "takes a further row of 2"),
        (ms.Tweedie(), "link_name", "identity", "from the inverse of that link"),
        (ms.Tweedie(), "link_name", "logit", "from the inverse of that link"),
        (HUBER, "takes_several_targets", False, "takes 2 columns"),
        (ms.Tweedie(), "takes_several_targets", True, "refuses 2 columns"),
    ],
)
def test_a_wrong_declaration_of_a_loss_fails(loss, member, wrong, complaint):
    with pytest.raises(AssertionError, match=rf"^Faulty\.{member} .*{complaint}"):
        testing.check_loss(planted(loss, member, wrong))


def test_an_inherited_link_name_is_dropped_with_the_mean():
    assert capabilities.link_name(HUBER) == "identity"
    assert capabilities.link_name(planted(ms.Tweedie(), "is_likelihood", True)) == "log"
    assert capabilities.link_name(planted(ms.Tweedie(), "mean", np.square)) is None
