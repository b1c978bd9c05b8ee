"""What a model must satisfy. Each check first runs those that it relies on, so the blame falls on the cause."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, as_matrix
from modelsel._interfaces.layout import Layout, output_biases
from modelsel._interfaces.model import Model
from modelsel._interfaces.protocols import check_declarations
from modelsel._linalg.stacks import as_blocks
from modelsel.testing._probe import Methods, Probe, is_refused, show
from modelsel.testing._shortcuts import accepts_sparse, design_matrix, forward_pass, hessian_blocks, trainer

_WIDTHS = (2, 3, 1, *range(4, 101))
_SAME_SEED = "an earlier call with the same seed. Draw from `rng` alone"
# Of the search for a kink.
_LINES = 4
_PIECES = 16
_HALVINGS = 30
_LEAST_JUMP = 1e-6  # of the gradient's size


def examples(model: Model, X: ArrayLike | None = None) -> Iterator[Probe]:
    """One example for each of up to three outputs that the model takes, or else for the fewest that it does."""
    check_declarations(model)
    rng = np.random.default_rng(0)
    given = None if X is None else as_matrix(X, "X")
    found = False
    for n_outputs in range(1, 101):
        if found and n_outputs > 3:
            break
        widths = (n_outputs + 1, *_WIDTHS) if given is None else given.shape[1:]
        n_inputs = next((width for width in widths if _takes(model, width, n_outputs, given)), None)
        if n_inputs is not None:
            inputs = rng.normal(size=(n_outputs + 2, n_inputs)).round(2) if given is None else given
            probe = _example(_for_rows(model, inputs), inputs, n_outputs, rng)
            _check_for_rows(model, probe)
            probe.is_first, found = not found, True
            yield probe
    if not found:
        methods = "for_rows or layout" if capabilities.depends_on_rows(model) else "layout"
        raise AssertionError(f"{type(model).__name__}.{methods} refuses every size that was tried. Pass X.")


def _takes(model: Model, n_inputs: int, n_outputs: int, given: Floats | None) -> bool:
    X = np.random.default_rng(0).normal(size=(n_outputs + 2, n_inputs)) if given is None else given.copy()
    groups, rng = np.arange(n_inputs), np.random.default_rng(0)
    return not is_refused(lambda: model.for_rows(X, groups, rng).layout(n_inputs, n_outputs))


def _for_rows(model: Model, X: Floats, seed: int = 0) -> Model:
    """Return the model that a `Problem` of these rows would work with."""
    probe, groups = Probe(model, {"X": X}, {}), np.arange(X.shape[1])
    settled = probe.run("for_rows", model.for_rows, X=X, input_groups=groups, rng=np.random.default_rng(seed))
    if not isinstance(settled, Model):
        probe.fail("for_rows", f"must return a Model, not {settled!r}.")
    return settled


def _check_for_rows(model: Model, probe: Probe) -> None:
    """Check that `for_rows` is seeded and keeps given settings. `probe` holds what it made of `model`."""
    if capabilities.depends_on_rows(model):
        X, expected = probe.example["X"], probe.call("outputs")
        again = probe.of(_for_rows(model, X)).call("outputs")
        probe.equal("for_rows", again, expected, _SAME_SEED)
        twice = probe.of(_for_rows(probe.part, X[::-1] * 1.1, seed=1)).call("outputs")
        source = "the model that it was called on. Settings that were given must stay as they are"
        probe.equal("for_rows", twice, expected, source)


def _example(model: Model, X: Floats, n_outputs: int, rng: np.random.Generator) -> Probe:
    bare = Probe(model, {"X": X, "n_outputs": n_outputs}, {})
    layout = bare.attempt("layout", X.shape[1], n_outputs)
    if not isinstance(layout, Layout):
        bare.fail("layout", f"must return a Layout, not {layout!r}.")
    size, table = len(layout.layer), (len(X), n_outputs)
    start = _draw(bare, size, seed=0)
    if n_outputs > 1 and np.shape(bare.attempt("outputs", start.copy(), X.copy())) == (len(X), 1):
        bare.fail(
            "outputs",
            f"returned one output, though layout was asked for {n_outputs}. If the model has only one, raise "
            "InputError from layout for any other number, and these checks will skip it.",
        )
    example = {
        **bare.example,
        "weights": (start + 0.5 * rng.normal(size=size)).round(3),
        "tangent": rng.normal(size=size).round(2),
        "cotangent": rng.normal(size=table).round(2),
        "curvature": rng.uniform(0.5, 2, size=table).round(2),
    }
    methods: Methods = {
        "outputs": ("weights X", [table]),
        "jvp": ("weights X tangent", [table]),
        "vjp": ("weights X cotangent", [(size,)]),
        "second_order": ("weights X cotangent tangent", [(size,)]),
        "jacobian": ("weights X", [(*table, size)]),
        "hessian": ("weights X curvature cotangent", [(size, size)]),
    }
    return Probe(model, example, methods)


def _draw(probe: Probe, size: int, seed: int) -> Floats:
    example = {name: probe.example[name] for name in ("X", "n_outputs")}
    methods: Methods = {"initial_weights": ("X n_outputs rng", [(size,)])}
    return Probe(probe.part, example | {"rng": np.random.default_rng(seed)}, methods).call("initial_weights")


def inputs_are_unchanged(probe: Probe) -> None:
    probe.leaves_no_trace()


def initial_weights_are_seeded(probe: Probe) -> None:
    size = len(probe.example["weights"])
    probe.equal("initial_weights", _draw(probe, size, seed=1), _draw(probe, size, seed=1), _SAME_SEED)


def rows_are_independent(probe: Probe) -> None:
    """Check that a row's outputs do not depend on the others, or each fold would see another model."""
    probe.goes_by_row("outputs", "X")


def layout(probe: Probe) -> None:
    n_inputs, n_outputs = probe.example["X"].shape[1], probe.example["n_outputs"]
    described, weights = probe.attempt("layout", n_inputs, n_outputs), probe.example["weights"]
    if ((described.input < -1) | (described.input >= n_inputs)).any() or (described.layer < 0).any():
        probe.fail("layout", f"must count layers from 0, and inputs from -1 to {n_inputs - 1}: {described}")
    biases = output_biases(described)
    for output, bias in enumerate(biases if len(biases) == n_outputs else ()):
        shift = probe.call("outputs", weights=weights + np.eye(len(weights))[bias]) - probe.call("outputs")
        source = (
            f"is_bias, which promises that weight {bias} is added to output {output} and does nothing else"
        )
        probe.equal("layout", shift, np.eye(n_outputs)[output], source)


def jvp(probe: Probe) -> None:
    probe.differentiates("jvp", "outputs", along=probe.example["tangent"])


def vjp(probe: Probe) -> None:
    weights, cotangent = probe.example["weights"], probe.example["cotangent"]
    probe.derivative(
        "vjp",
        probe.call("vjp"),
        "sum(cotangent * outputs)",
        lambda moved: np.vdot(cotangent, probe.call("outputs", weights=moved)),
        weights,
        np.eye(len(weights)),
    )


def adjoint_identity(probe: Probe) -> None:
    jvp(probe)
    vjp(probe)
    forward = np.tensordot(probe.example["cotangent"], probe.products("jvp"))
    probe.equal("vjp", probe.call("vjp"), forward, "the adjoint identity with jvp")


def second_order(probe: Probe) -> None:
    vjp(probe)
    probe.differentiates("second_order", "vjp", along=probe.example["tangent"])


def symmetry(probe: Probe) -> None:
    probe.is_symmetric("second_order", probe.products("second_order"))


def is_linear(probe: Probe) -> None:
    if probe.part.is_linear:
        first, second = probe.example["weights"], probe.example["tangent"]
        together = probe.call("outputs", weights=2 * first - 3 * second)
        apart = 2 * probe.call("outputs") - 3 * probe.call("outputs", weights=second)
        source = "2 f(weights) - 3 f(tangent)"
        probe.equal("is_linear is True, but f(2 weights - 3 tangent)", together, apart, source)


def jacobian(probe: Probe) -> None:
    jvp(probe)
    probe.equal("jacobian", probe.call("jacobian"), probe.products("jvp"), "jvp")


def hessian(probe: Probe) -> None:
    for check in (jacobian, second_order, is_linear):
        check(probe)
    slopes, second = probe.products("jvp"), probe.products("second_order")
    diagonal, cotangent = probe.example["curvature"], probe.example["cotangent"]
    # A robust loss curves downward in some rows, and softmax couples the outputs.
    coupled = cotangent[:, :, None] + cotangent[:, None, :]
    for curvature, exact in product((diagonal, diagonal - diagonal.mean(), coupled), (False, True)):
        expected = np.tensordot(slopes, as_blocks(curvature) @ slopes, axes=([0, 1], [0, 1])) + exact * second
        changes = {"curvature": curvature, "cotangent": cotangent if exact else None}
        case = probe.at(**changes)
        case.equal("hessian", case.call("hessian"), expected, "jvp and second_order" if exact else "jvp")


def is_smooth(probe: Probe) -> None:
    """Search for a kink, which finite differences at one point miss and which spoils the gradient in kappa."""
    second_order(probe)
    if probe.part.is_smooth and (kink := _find_kink(probe)) is not None:
        probe.fail(
            "is_smooth",
            f"is True, but the model is not smooth: vjp jumps at the weights {show(kink)}. At such a kink, as "
            "of a ReLU, the gradient of the validation error is wrong. Use a smooth activation such as tanh, "
            "softplus or GELU. Or set is_smooth = False, and use a strategy that needs no such gradient, such "
            "as evidence.",
        )


def shortcuts(probe: Probe) -> None:
    for check in (hessian, design_matrix, forward_pass, accepts_sparse, hessian_blocks, trainer):
        check(probe)


def _find_kink(probe: Probe) -> Floats | None:
    """Weights at which `vjp` jumps, on a few lines through the example's."""
    weights, rng = probe.example["weights"], np.random.default_rng(0)
    for _ in range(_LINES):
        reach = rng.normal(size=len(weights)) * (1 + np.abs(weights))
        with np.errstate(all="ignore"):
            try:
                kink = _kink_between(probe, weights - reach, weights + reach)
            except AssertionError:  # the line leaves the weights that the model can take
                continue
        if kink is not None:
            return kink
    return None


def _kink_between(probe: Probe, start: Floats, end: Floats) -> Floats | None:
    """Halve the piece where `second_order` explains the least of the change in `vjp`.

    What is left unexplained shrinks to nothing where the model is smooth, and grows at a pole. At a kink
    it settles at the size of the jump.
    """

    def unexplained(piece: Floats) -> float:
        low, high = (probe.call("vjp", weights=each) for each in piece)
        slopes = [probe.call("second_order", weights=each, tangent=piece[1] - piece[0]) for each in piece]
        return float(np.abs(high - low - np.mean(slopes, axis=0)).max())

    def worst(points: Floats) -> tuple[float, Floats]:
        pieces = [points[first : first + 2] for first in range(len(points) - 1)]
        return max(((unexplained(piece), piece) for piece in pieces), key=lambda pair: pair[0])

    jump, piece = worst(np.linspace(start, end, _PIECES + 1))
    least = _LEAST_JUMP * np.abs(probe.call("vjp", weights=piece[0])).max()
    jumps = [jump]
    while len(jumps) <= _HALVINGS and jump > least:
        jump, piece = worst(np.linspace(piece[0], piece[1], 3))
        jumps.append(jump)
    return piece[0] if jump > least and np.allclose(jumps[-5:], jump, rtol=0.01, atol=0) else None
