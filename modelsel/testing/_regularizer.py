"""What a regularizer must satisfy."""

from collections.abc import Iterator

import numpy as np

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.protocols import check_declarations, declares
from modelsel._interfaces.regularizer import Regularizer
from modelsel._models.linear import Linear
from modelsel._models.mlp import MLP
from modelsel.testing._probe import Methods, Probe, is_refused, show

_MODELS = ((Linear(), 1), (Linear(bias=False), 1), (Linear(), 2), (MLP((2,)), 1), (MLP((2, 2)), 2))
_WIDTHS = (3, 2, 1, *range(4, 201))
_SIZES = (1.0, 0.05, 10.0)  # of the weights: some penalties change their formula with it
_STEP = 0.1  # at those sizes, a proximal step sets a few, most and none of the weights to 0


def examples(regularizer: Regularizer, layout: Layout | None = None) -> Iterator[Probe]:
    check_declarations(regularizer)
    rng = np.random.default_rng(0)
    for fitting in _layouts(regularizer) if layout is None else [layout]:
        bare = Probe(regularizer, {"layout": fitting}, {})
        names, size = bare.attempt("kappa_names", fitting), len(fitting.layer)
        if not (isinstance(names, tuple | list) and names and all(isinstance(name, str) for name in names)):
            bare.fail("kappa_names", f"must return a tuple with a string for each kappa, not {names!r}.")
        methods: Methods = {
            "value": ("weights kappa layout", [()]),
            "gradient": ("weights kappa layout", [(size,)]),
            "hessian_product": ("weights kappa layout tangent", [(size,)]),
            "mixed_product": ("weights kappa layout tangent", [(len(names),)]),
            "hessian": ("weights kappa layout", [(size, size)]),
            "initial_kappa": ("stiffness layout", [(len(names),)]),
        }
        if not regularizer.is_smooth:
            methods["proximal"] = ("weights kappa layout step", [(size,)])
        for scale in _SIZES:
            example = {
                "weights": scale * rng.normal(size=size),
                "kappa": rng.uniform(0.3, 3, len(names)).round(2),
                "tangent": rng.normal(size=size).round(2),
                "stiffness": rng.uniform(0.3, 3, size).round(2),
                "layout": fitting,
            }
            if "proximal" in methods:
                example["step"] = _STEP
            yield Probe(regularizer, example, methods, is_first=scale == _SIZES[0])


def _layouts(regularizer: Regularizer) -> list[Layout]:
    """For each kind of model, the first size that fits. Labels or matrices fix that size."""
    layouts = []
    for model, n_outputs in _MODELS:
        sizes = (model.layout(width, n_outputs) for width in _WIDTHS)
        if fitting := next(
            (layout for layout in sizes if not is_refused(regularizer.kappa_names, layout)), None
        ):
            layouts.append(fitting)
    if not layouts:
        name = type(regularizer).__name__
        raise AssertionError(f"{name}.kappa_names refuses every layout that was tried. Pass a layout.")
    return layouts


def inputs_are_unchanged(probe: Probe) -> None:
    probe.leaves_no_trace()


def value_is_not_negative(probe: Probe) -> None:
    """Check that the penalty is 0 or more, since training measures progress as a share of the cost."""
    if (value := probe.call("value")) < -1e-12:
        probe.fail("value", f"must be 0 or more, but is {show(value)}. Subtract its least value.")


def output_bias_is_free(probe: Probe) -> None:
    shifted = probe.example["weights"] + ~probe.example["layout"].penalized
    source = "the same weights with 1 added to each output bias, which must not be penalized"
    probe.equal("value", probe.call("value"), probe.call("value", weights=shifted), source)


def initial_kappa_is_positive(probe: Probe) -> None:
    if ((kappa := probe.call("initial_kappa")) <= 0).any():
        probe.fail("initial_kappa", f"must be above 0, but is {show(kappa)}.")


def gradient(probe: Probe) -> None:
    probe.differentiates("gradient", "value")


def hessian_product(probe: Probe) -> None:
    gradient(probe)
    probe.differentiates("hessian_product", "gradient", along=probe.example["tangent"])


def mixed_product(probe: Probe) -> None:
    gradient(probe)
    kappa = probe.example["kappa"]
    probe.derivative(
        "mixed_product",
        probe.call("mixed_product"),
        "gradient @ tangent in kappa",
        lambda moved: probe.call("gradient", kappa=moved) @ probe.example["tangent"],
        kappa,
        np.eye(len(kappa)),
    )


def symmetry(probe: Probe) -> None:
    probe.is_symmetric("hessian_product", probe.products("hessian_product"))


def hessian(probe: Probe) -> None:
    hessian_product(probe)
    probe.equal("hessian", probe.call("hessian"), probe.products("hessian_product"), "hessian_product")


def is_quadratic(probe: Probe) -> None:
    if probe.part.is_quadratic:
        hessian_product(probe)
        weights, kappa = probe.example["weights"], probe.example["kappa"]
        # A quadratic form has the same Hessian everywhere, so one from other weights must give its value.
        elsewhere = {"weights": probe.example["tangent"], "tangent": weights}
        is_linear = ~_marks(probe, "nonlinear_kappa", len(kappa))

        def form(at: Floats) -> float:
            return float(weights @ probe.call("hessian_product", kappa=at, **elsewhere) / 2)

        rest = 0.0 if is_linear.all() else form(kappa * ~is_linear)
        terms = [form(kappa * ~is_linear + unit) - rest for unit in np.eye(len(kappa))[is_linear]]
        source = "the sum of kappa_i * w' P_i w, with P_i from hessian_product"
        probe.equal(
            "is_quadratic is True, but value", probe.call("value"), rest + kappa[is_linear] @ terms, source
        )


def random_effects(probe: Probe) -> None:
    if (marks := _marks(probe, "random_effects", len(probe.example["weights"]))).any():
        hessian_product(probe)
        if (probe.products("hessian_product").diagonal()[marks] <= 0).any():
            probe.fail("random_effects", f"gives {show(marks)}, but some of those weights have no penalty.")


def sparse_hessian(probe: Probe) -> None:
    if not declares(probe.part, "sparse_hessian"):
        return
    hessian_product(probe)
    kappa, layout = probe.example["kappa"], probe.example["layout"]
    matrix, derivatives, inverse, logs = probe.attempt("sparse_hessian", kappa.copy(), layout)
    probe.equal(
        "sparse_hessian", dense := matrix.toarray(), probe.products("hessian_product"), "hessian_product"
    )
    probe.derivative(
        "sparse_hessian's derivatives",
        derivatives.toarray().T,
        "its entries in kappa",
        lambda moved: probe.attempt("sparse_hessian", moved, layout)[0].data,
        kappa,
        np.eye(len(kappa)),
    )
    entries, block = matrix.tocoo(), np.ix_(*[np.diff(matrix.indptr) > 0] * 2)
    whole = np.zeros_like(dense)
    whole[block] = np.linalg.inv(dense[block])
    probe.equal("sparse_hessian's inverse", inverse, whole[entries.row, entries.col], "a dense inverse")
    probe.equal(
        "sparse_hessian's logs", np.sum(logs), np.linalg.slogdet(dense[block])[1], "a dense determinant"
    )


def is_separable(probe: Probe) -> None:
    if probe.part.is_separable:
        hessian_product(probe)
        matrix = probe.products("hessian_product")
        probe.equal(
            "is_separable is True, but the Hessian", matrix, np.diag(matrix.diagonal()), "a diagonal one"
        )


def is_smooth(probe: Probe) -> None:
    """Check that a penalty with a proximal step sets the flag, or it would be trained as if it had no kinks."""
    if "proximal" in probe.methods or not declares(probe.part, "proximal"):
        return
    way = probe.example["tangent"]
    far, near = (
        probe.call("gradient", weights=size * way) - probe.call("gradient", weights=-size * way)
        for size in (1e-10, 1e-14)
    )
    if np.abs(near).max() > max(np.abs(far).max() / 2, 1e-9):
        probe.fail("gradient", f"jumps by {show(near)} where the weights pass 0. Set is_smooth = False.")


def proximal(probe: Probe) -> None:
    """Check that the proximal step ends in a minimum: level in the weights that are not 0, with no gain off 0."""
    if "proximal" not in probe.methods:
        return
    gradient(probe)
    weights, end = probe.example["weights"], probe.call("proximal")
    source = "weights - step * gradient at that result, which a minimum equals wherever it is not 0"
    probe.equal("proximal", end, (weights - _STEP * probe.call("gradient", weights=end)) * (end != 0), source)

    def cost(at: Floats) -> float:
        return float(_STEP * probe.call("value", weights=at) + np.square(at - weights).sum() / 2)

    held = weights * (end == 0)
    subsets = np.vstack([np.eye(len(held)), np.random.default_rng(0).random((20, len(held))) < 0.7])
    for move in [held, *_by_block(probe, held), *(held * subsets)]:
        if cost(better := end + 1e-4 * move) < cost(end) - 1e-12 * (1 + cost(end)):
            probe.fail("proximal", f"gives {show(end)}, but {show(better)} has a lower cost.")


def is_finite_at_zero(probe: Probe) -> None:
    """Check that the derivatives are finite where some or all weights are 0, since training asks for them there."""
    if "proximal" not in probe.methods:
        return
    for weights in (probe.call("proximal"), np.zeros_like(probe.example["weights"])):
        for method in ("value", "gradient", "hessian_product", "mixed_product", "proximal"):
            with np.errstate(all="ignore"):
                probe.call(method, weights=weights)


def block_labels(probe: Probe) -> None:
    if "proximal" not in probe.methods or (labels := _labels(probe)) is None:
        return
    is_separable(probe)
    hessian_product(probe)
    matrix = probe.products("hessian_product")
    probe.equal(
        "block_labels is given, but the Hessian",
        matrix,
        matrix * (labels[:, None] == labels),
        "one without entries between blocks",
    )
    is_zero = probe.call("proximal") == 0
    if np.intersect1d(labels[is_zero], labels[~is_zero]).size:
        probe.fail("block_labels", f"gives {show(labels)}, but proximal sets only part of a block to 0.")


def zeroing_kappa(probe: Probe) -> None:
    if "proximal" not in probe.methods:
        return
    proximal(probe)
    slopes, layout = probe.example["weights"], probe.example["layout"]
    claimed = np.asarray(capabilities.zeroing_kappa(probe.part, slopes.copy(), layout), dtype=np.float64)
    expected = Regularizer.zeroing_kappa(probe.part, slopes, layout)
    if claimed.shape != expected.shape or (np.isfinite(claimed) != np.isfinite(expected)).any():
        probe.fail("zeroing_kappa", f"gives {show(claimed)}, but proximal implies {show(expected)}.")
    finite = np.isfinite(expected)
    probe.equal(
        "zeroing_kappa",
        np.where(finite, claimed, 0),
        np.where(finite, expected, 0),
        "a bisection with proximal",
    )


def _marks(probe: Probe, method: str, size: int) -> Bools:
    marks = np.asarray(probe.attempt(method, probe.example["layout"]))
    if marks.shape != (size,) or marks.dtype != bool:
        probe.fail(method, f"must return {size} truth values, not {show(marks)}.")
    return marks


def _labels(probe: Probe) -> Ints | None:
    if (given := capabilities.block_labels(probe.part, probe.example["layout"])) is None:
        return None
    labels = np.asarray(given)
    if labels.shape != probe.example["weights"].shape or labels.dtype.kind not in "iu" or labels.min() < 0:
        probe.fail("block_labels", f"must give each weight a whole number of 0 or more, not {show(labels)}.")
    return labels


def _by_block(probe: Probe, vector: Floats) -> list[Floats]:
    labels = _labels(probe)
    return [] if labels is None else [vector * (labels == label) for label in np.unique(labels)]
