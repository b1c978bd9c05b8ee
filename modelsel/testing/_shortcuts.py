"""A model's optional shortcuts must agree with the methods that they stand in for."""

from typing import cast

import numpy as np
from scipy.sparse import csr_array, issparse

from modelsel._interfaces import capabilities
from modelsel._interfaces.model import Model
from modelsel.testing._probe import Probe

_PRODUCTS = ("outputs", "jvp", "vjp", "second_order")


def design_matrix(probe: Probe) -> None:
    model, X, weights = cast(Model, probe.part), probe.example["X"], probe.example["weights"]
    if "design_matrix" in vars(type(model)) and not model.is_linear:
        probe.fail("design_matrix", "is never used, since is_linear is False.")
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
    forward = capabilities.forward_pass(
        cast(Model, probe.part), example["weights"].copy(), example["X"].copy()
    )
    for method in (*_PRODUCTS, "hessian"):
        arguments = [example[name].copy() for name in probe.methods[method][0].split()[2:]]
        probe.equal(
            f"forward_pass(...).{method}", getattr(forward, method)(*arguments), probe.call(method), method
        )
    for cotangent in (example["cotangent"], None):
        product = forward.hessian_product(example["curvature"], cotangent, example["tangent"])
        expected = probe.call("hessian", cotangent=cotangent) @ example["tangent"]
        probe.equal("forward_pass(...).hessian_product", product, expected, "hessian")


def accepts_sparse(probe: Probe) -> None:
    if capabilities.accepts_sparse(cast(Model, probe.part)):
        sparse = csr_array(probe.example["X"])
        probe.attempt("initial_weights", sparse, probe.example["n_outputs"], np.random.default_rng(0))
        for method in _PRODUCTS:
            probe.equal(
                f"{method} of a sparse X", probe.call(method, X=sparse), probe.call(method), "a dense X"
            )
