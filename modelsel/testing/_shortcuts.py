"""A model's optional shortcuts must agree with the methods that they stand in for."""

import numpy as np
from scipy.sparse import csr_array, issparse

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.protocols import declares
from modelsel._interfaces.trainer import Trainer
from modelsel._linalg.blocks import Blocks
from modelsel._losses.regression import Squared
from modelsel.testing._probe import Probe

_PRODUCTS = ("outputs", "jvp", "vjp", "second_order")


def design_matrix(probe: Probe) -> None:
    model, X, weights = probe.part, probe.example["X"], probe.example["weights"]
    if (design := capabilities.design_matrix(model, X.copy())) is None:
        return
    n_outputs = probe.example["n_outputs"]
    biases = ~probe.attempt("layout", X.shape[1], n_outputs).penalized
    design = np.column_stack(
        [design.toarray() if issparse(design) else design, np.ones((len(X), int(biases.any())))]
    )
    if design.shape[1] * n_outputs != len(weights) or biases[:-n_outputs].any():
        probe.fail("design_matrix", "must have a column for each row of weights but the last row of biases.")
    probe.equal(
        "design_matrix times the weights",
        design @ weights.reshape(-1, n_outputs),
        probe.call("outputs"),
        "outputs",
    )


def forward_pass(probe: Probe) -> None:
    example = probe.example
    forward = capabilities.forward_pass(probe.part, example["weights"].copy(), example["X"].copy())
    for method in (*_PRODUCTS, "hessian"):
        name = f"forward_pass(...).{method}"
        others = {key: each for key, each in probe.arguments(method).items() if key not in ("weights", "X")}
        probe.equal(name, probe.run(name, getattr(forward, method), **others), probe.call(method), method)
    for cotangent in (example["cotangent"], None):
        product = forward.hessian_product(example["curvature"], cotangent, example["tangent"])
        expected = probe.call("hessian", cotangent=cotangent) @ example["tangent"]
        probe.equal("forward_pass(...).hessian_product", product, expected, "hessian")


def hessian_blocks(probe: Probe) -> None:
    if not declares(probe.part, "hessian_blocks"):
        return
    given = (probe.example[name].copy() for name in ("weights", "X", "curvature"))
    blocks, whole = Blocks(probe.attempt("hessian_blocks", *given)), probe.call("hessian", cotangent=None)
    if (covered := sum(map(len, blocks.matrices))) != len(whole):
        probe.fail("hessian_blocks", f"must cover all {len(whole)} weights, but covers {covered}.")
    for span, matrix in blocks.items():
        probe.equal("hessian_blocks", matrix, whole[span, span], "that part of the Gauss-Newton hessian")


def trainer(probe: Probe) -> None:
    """Check the trainer's training and solves under the squared loss, with the first weight pruned."""
    if not declares(probe.part, "trainer"):
        return
    X, targets, tangent = (probe.example[name] for name in ("X", "cotangent", "tangent"))
    mask, decays = np.arange(len(tangent)) > 0, np.full(len(tangent), 0.1)
    start = probe.example["weights"] * mask

    def made() -> Trainer:
        found: Trainer = probe.attempt("trainer", X, targets, np.full(len(X), 1 / len(X)), None, Squared(), 0)
        return found

    def cost(weights: Floats) -> float:
        return float(
            np.square(probe.call("outputs", weights=weights) - targets).sum() / len(X) + decays @ weights**2
        )

    end, again = (made().train(start.copy(), decays, mask, 50, np.inf, None)[0] for _ in range(2))
    probe.equal("trainer(...).train", again, end, "an earlier call with the same seed")
    if end[0] or not cost(end) < cost(start):
        probe.fail("trainer(...).train", "must lower the cost, and leave the pruned weights at 0.")
    solved = made().solve(end, decays, mask, tangent.copy())
    if solved[0] or not solved @ tangent > 0:
        probe.fail(
            "trainer(...).solve", "must act as a positive definite inverse, and give 0 at pruned weights."
        )


def accepts_sparse(probe: Probe) -> None:
    if capabilities.accepts_sparse(probe.part):
        sparse = csr_array(probe.example["X"])
        probe.attempt("initial_weights", sparse, probe.example["n_outputs"], np.random.default_rng(0))
        for method in _PRODUCTS:
            probe.equal(
                f"{method} of a sparse X", probe.call(method, X=sparse), probe.call(method), "a dense X"
            )
