"""The test error that `fit` states, and the rows that it is measured on."""

import pytest


def test_time_order_tests_on_the_last_rows(fit, houses):
    jumped = houses.assign(price=houses["price"] + 1e5 * (houses.index >= 48))
    assert fit(jumped, "--time-order").answer["test_error"] == pytest.approx(1e10, rel=0.02)


@pytest.mark.parametrize(("n_rows", "warned"), [(28, True), (40, False)])
def test_it_says_when_only_the_fit_to_all_rows_was_a_blend(fit, houses, n_rows, warned):
    assert ("test error is a linear model's" in fit(houses[:n_rows], "--model", "auto").err) is warned


def test_no_mistake_in_twelve_rows_is_no_certainty(fit, modelsel, houses):
    fit(houses.assign(price=houses["town"] == "NA"))
    ran = modelsel("fit", "table.csv", "--target", "price", "--model", "linear")
    assert f"0.0% (0.0% to {1 - 0.025 ** (1 / 12):.1%})" in ran.out
