"""What a loss must satisfy."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_softmax, softmax

from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.arrays import Floats, read_only
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.protocols import check_declarations, declares
from modelsel._linalg.stacks import as_blocks
from modelsel.testing._probe import Methods, Probe, show
from modelsel.testing._targets import SIGNAL, centre, kinds, takes

# Of outputs from targets: a robust loss has a formula on each side of a kink.
_DISTANCES = (1.0, 0.03, 5.0, 30.0)
# For each support, whether it holds these values. A loss for shares may or may not take 0.
_SUPPORTS = {
    "real": {-1: True, 0: True, 2: True},
    "non-negative": {-1: False, 0: True, 2: True},
    "positive": {-1: False, 0: False, 2: True},
    "unit": {-1: False, 2: False},
}
_INVERSE_LINKS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda outputs: outputs,
    "log": np.exp,
    "logit": expit,
    "softmax": lambda outputs: softmax(outputs, axis=1),
}


def examples(given: Loss, y: ArrayLike | None = None) -> Iterator[Probe]:
    check_declarations(given)
    rng = np.random.default_rng(0)
    for labels in [kind(SIGNAL) for kind in kinds(given)] if y is None else [np.asarray(y)]:
        loss = Probe(given, {"y": labels}, {}).run(
            "for_targets", predictors.for_targets, loss=given, y=labels
        )
        bare = Probe(loss, {"y": labels}, {})
        shape = np.shape(bare.attempt("targets", labels.copy()))
        if len(shape) != 2 or shape[0] != len(labels):
            bare.fail("targets", f"returned the shape {shape}, not ({len(labels)}, outputs).")
        targets = Probe(loss, bare.example, {"targets": ("y", [shape])}).call("targets")
        usual = bare.run("initial_outputs", centre, loss=loss, targets=targets)
        shape = usual.shape
        methods: Methods = {
            "targets": ("y", [targets.shape]),
            "value": ("outputs targets", [shape[:1]]),
            "gradient": ("outputs targets", [shape]),
            "hessian": ("outputs targets", [shape, (*shape, shape[1])]),
            "mean": (
                "outputs",
                [(len(labels), size) for size in range(1, len(labels) + 1)] if loss.predictors else [shape],
            ),
        }
        # The defaults only call the methods above, and must not take the blame for them.
        if declares(loss, "expected_hessian"):
            methods["expected_hessian"] = methods["hessian"]
        if declares(loss, "measure_dispersion"):
            methods["measure_dispersion"] = ("outputs targets shares", [()])
        shares = np.arange(1, len(labels) + 1) / np.arange(len(labels) + 1).sum()
        for distance in _DISTANCES[: -1 if loss.predictors else None]:
            outputs = usual + distance * rng.uniform(-1, 1, shape)
            example = {"y": labels, "outputs": outputs, "targets": targets, "shares": shares}
            yield Probe(loss, example, methods, is_first=distance == _DISTANCES[0])


def inputs_are_unchanged(probe: Probe) -> None:
    probe.leaves_no_trace()


def rows_are_independent(probe: Probe) -> None:
    if not predictors.is_coupled(probe.part):
        probe.goes_by_row("value", "outputs", "targets")


def value_is_not_negative(probe: Probe) -> None:
    """Check that no loss is below 0, since training and tuning measure progress as a share of the error."""
    values = probe.call("value")
    if values.min() < -1e-12:
        probe.fail("value", f"must be 0 or more, but is {show(values)}. Subtract each row's least loss.")


def gradient(probe: Probe) -> None:
    rows_are_independent(probe)
    _differentiate(probe, "gradient", probe.call("gradient"), "value")


def hessian(probe: Probe) -> None:
    gradient(probe)
    _differentiate(probe, "hessian", as_blocks(probe.call("hessian")), "gradient")


def symmetry(probe: Probe) -> None:
    probe.is_symmetric("hessian", as_blocks(probe.call("hessian")))


def link(probe: Probe) -> None:
    """Check that `link` inverts `mean`, on moderate outputs: far out, a probability has lost its digits."""
    if declares(probe.part, "link"):
        mean = probe.call("mean", outputs=probe.example["outputs"].clip(-8, 8))
        again = probe.call("mean", outputs=np.asarray(probe.attempt("link", mean.copy())))
        probe.equal("link is not the inverse of mean: mean(link(m))", again, mean, "m")


def link_name(probe: Probe) -> None:
    if probe.part.predictors or (name := capabilities.link_name(probe.part)) is None:
        return
    outputs = probe.example["outputs"].clip(-8, 8)
    mean, expected = probe.call("mean", outputs=outputs), _INVERSE_LINKS[name](outputs)
    probe.equal(f"link_name is {name!r}, but mean", mean, expected, "the inverse of that link")


def support(probe: Probe) -> None:
    loss = probe.part
    if loss.is_categorical or not _is_declared(loss, "support"):
        return
    for value, is_inside in _SUPPORTS[loss.support].items():
        y = np.concatenate([probe.example["y"], np.full_like(probe.example["y"][:1], value, float)])
        if takes(loss, y) != is_inside:
            verb = "refuses" if is_inside else "takes"
            probe.fail("support", f"is {loss.support!r}, but targets {verb} a further row of {value}.")


def takes_several_targets(probe: Probe) -> None:
    loss, y = probe.part, probe.example["y"]
    if not _is_declared(loss, "takes_several_targets"):
        return
    columns = y if y.size > len(y) else np.column_stack([y, y])
    if takes(loss, columns.copy()) != (claimed := capabilities.takes_several_targets(loss)):
        verb = "refuses" if claimed else "takes"
        probe.fail("takes_several_targets", f"is {claimed}, but targets {verb} {columns.shape[1]} columns.")


def is_squared_error(probe: Probe) -> None:
    if capabilities.is_squared_error(probe.part):
        outputs, targets = probe.example["outputs"], probe.example["targets"]
        squares = np.square(outputs - targets).sum(axis=1)
        probe.equal("is_squared_error is True, but value", probe.call("value"), squares, "the sum of squares")
        probe.equal("is_squared_error is True, but mean", probe.call("mean"), outputs, "the outputs")


def is_softmax(probe: Probe) -> None:
    if capabilities.is_softmax(probe.part):
        outputs, targets = probe.example["outputs"], probe.example["targets"]
        one_hot = np.eye(targets.shape[1])[targets.argmax(axis=1)]
        probe.equal("is_softmax is True, but targets", targets, one_hot, "a 1 for the class and 0 elsewhere")
        log_loss = -(one_hot * log_softmax(outputs, axis=1)).sum(axis=1)
        probe.equal("is_softmax is True, but value", probe.call("value"), log_loss, "the softmax log loss")
        probe.equal(
            "is_softmax is True, but mean", probe.call("mean"), softmax(outputs, axis=1), "the softmax"
        )


def expected_hessian(probe: Probe) -> None:
    """Check the form of `expected_hessian`. Its true value needs a distribution."""
    if "expected_hessian" in probe.methods:
        blocks = as_blocks(probe.call("expected_hessian"))
        probe.is_symmetric("expected_hessian", blocks)
        if (lowest := np.linalg.eigvalsh(blocks).min()) < -1e-9 * np.abs(blocks).max():
            probe.fail("expected_hessian", f"must not curve downward, but has the eigenvalue {lowest:.6g}.")
        probe.goes_by_row("expected_hessian", "outputs", "targets")


def measure_dispersion(probe: Probe) -> None:
    if "measure_dispersion" in probe.methods:
        if not (dispersion := probe.call("measure_dispersion")) > 0:
            probe.fail("measure_dispersion", f"must be above 0, but is {dispersion:g}.")
        outputs, targets, shares = (probe.example[name] for name in ("outputs", "targets", "shares"))
        rows = np.append(np.arange(len(shares)), len(shares) - 1)
        split = shares[rows] / np.bincount(rows)[rows]
        again = probe.call("measure_dispersion", outputs=outputs[rows], targets=targets[rows], shares=split)
        probe.equal("measure_dispersion", dispersion, again, "the same rows with the last one split in two")


def estimate_parameters(probe: Probe) -> None:
    """Check that `estimate_parameters` gives a correct loss with nothing left open, since that one is trained with."""
    loss, method = probe.part, "estimate_parameters"
    if not declares(loss, method):
        return
    outputs, targets, shares = (probe.example[name] for name in ("outputs", "targets", "shares"))
    arrays = [read_only(each.copy()) for each in (outputs, targets, len(shares) * shares)]
    before = probe.call("value")
    for effective_parameters in (0.0, 1.0):
        estimated = probe.attempt(method, *arrays, effective_parameters)
        if not isinstance(estimated, Loss):
            probe.fail(method, f"must return a Loss, not {estimated!r}.")
        probe.equal(
            f"{method} changed the loss itself: value", probe.call("value"), before, "before the call"
        )
        settled = probe.of(estimated)
        if settled.attempt(method, *arrays, effective_parameters) is not estimated:
            probe.fail(method, f"must return the loss itself if nothing is left open, as in {estimated!r}.")
        settled.equal(
            "targets", settled.call("targets"), targets, "the loss before its parameters were estimated"
        )
        value_is_not_negative(settled)
        hessian(settled)


def log_density(probe: Probe) -> None:
    """Check that the density follows the outputs as the loss does. Its constants would need a distribution."""
    if not declares(probe.part, "log_density") or predictors.is_coupled(probe.part):
        return
    outputs, targets, shares = (probe.example[name] for name in ("outputs", "targets", "shares"))
    weights, dispersion = shares / shares.min(), 1.0 if probe.part.is_likelihood else 0.7
    densities, values = [], []
    for each in (outputs.clip(-8, 8), outputs.clip(-8, 8) / 2):
        answer = probe.attempt("log_density", each.copy(), targets.copy(), weights.copy(), dispersion)
        densities.append(probe.numbers("log_density", answer, [weights.shape]))
        values.append(-weights * probe.call("value", outputs=each) / dispersion)
    source = "the change of -weights * value / dispersion between the same outputs"
    probe.equal(
        "log_density changes with the outputs, and", np.subtract(*densities), np.subtract(*values), source
    )


def free_parameters(probe: Probe) -> None:
    if declares(probe.part, "free_parameters"):
        moved = np.asarray(probe.attempt("free_parameters")) + 0.3
        other = probe.of(probe.attempt("with_free_parameters", moved.copy()))
        other.equal(
            "free_parameters", other.attempt("free_parameters"), moved, "what with_free_parameters got"
        )
        hessian(other)
        log_density(other)


def _is_declared(loss: Loss, name: str) -> bool:
    """Tell whether the loss sets this attribute. The default promises nothing: `targets` may refuse more."""
    return any(name in vars(each) for each in type(loss).__mro__ if each is not Loss)


def _differentiate(probe: Probe, method: str, claimed: Floats, of: str) -> None:
    """Check a derivative in the outputs. Rows are independent, so one output is moved in all of them at once."""
    if predictors.is_coupled(probe.part):  # its sum has a check of its own
        return
    outputs = probe.example["outputs"]
    directions = np.eye(outputs.shape[1])
    probe.derivative(method, claimed, of, lambda moved: probe.call(of, outputs=moved), outputs, directions)
