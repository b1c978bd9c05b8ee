"""The estimates of glmmTMB 1.1.14, MASS's polr and ordinal's clmm, on the same draws."""

import pytest
from numpy.testing import assert_allclose
from support.predictors import draw, estimator, terms

import modelsel as ms

# By the loss and whether there is a random intercept: estimates, standard errors, log likelihood, and its sd.
IN_R = {
    ("normal", False): (
        [503.853, 28.142, 20.6788, 1.21376, 3.12289, 0.215497],
        [2.28996, 1.28135, 3.11351, 3.22293, 0.0408448, 0.0324632],
        -1365.09,
        0,
    ),
    ("student", False): (
        [509.322, 28.4163, 14.9907, -4.0701, 3.13581, 0.268829],
        [2.68041, 1.49068, 3.66031, 3.7563, 0.0700381, 0.0503673],
        -1441.94,
        0,
    ),
    ("beta", False): (
        [0.220171, 0.708086, 0.395964, -0.0430538, 2.41912, 0.339644],
        [0.0639377, 0.0374209, 0.083608, 0.0871266, 0.0786805, 0.0726955],
        191.44,
        0,
    ),
    ("zero-inflated-poisson", False): (
        [1.44318, 0.811221, 0.491879, -0.0827113, -1.2362, 0.955689],
        [0.0588094, 0.0328502, 0.0652087, 0.0759697, 0.176335, 0.186518],
        -678.061,
        0,
    ),
    ("zero-inflated-negative-binomial", False): (
        [1.5223, 0.694591, 0.538269, -0.22346, -1.16345, 1.09633],
        [0.109704, 0.0612435, 0.139405, 0.153335, 0.21943, 0.221961],
        -677.175,
        0,
    ),
    ("normal", True): (
        [504.542, 27.3212, 21.7369, 3.42628, 2.67161, 0.54849],
        [4.28543, 0.698436, 1.67697, 1.74378, 0.0420855, 0.0434388],
        -1261.3,
        15.8499,
    ),
    ("student", True): (
        [507.091, 28.1788, 18.5414, -1.19349, 2.61712, 0.53544],
        [4.49987, 0.826124, 1.94704, 2.13102, 0.0810132, 0.0644362],
        -1357.74,
        16.5115,
    ),
    ("beta", True): (
        [0.214808, 0.711344, 0.466366, 0.0371142, 2.93062, 0.533022],
        [0.112353, 0.0294334, 0.0670418, 0.070443, 0.0817858, 0.0781256],
        247.57,
        0.385788,
    ),
    ("zero-inflated-poisson", True): (
        [1.34565, 0.755555, 0.609924, 0.00538607, -1.28897, 0.988008],
        [0.115682, 0.0331515, 0.0685244, 0.0775202, 0.181598, 0.18837],
        -615.853,
        0.379156,
    ),
    ("zero-inflated-negative-binomial", True): (
        [1.42814, 0.676145, 0.602588, -0.0869845, -1.05405, 1.01655],
        [0.1371, 0.0557529, 0.12265, 0.137821, 0.183683, 0.193895],
        -665.637,
        0.372911,
    ),
    ("ordinal", False): (
        [0.659551, 0.302011, -0.257179, -1.14823, 0.0192479, 1.39697],
        [0.11223, 0.25506, 0.272223, 0.212939, 0.20184, 0.218251],
        -393.466,
        0,
    ),
    ("ordinal", True): (
        [0.658908, 0.327853, -0.229891, -1.15209, 0.0268142, 1.41972],
        [0.112858, 0.259312, 0.276569, 0.222685, 0.212009, 0.229759],
        -393.193,
        0.223563,
    ),
}


@pytest.mark.parametrize(
    ("loss", "is_mixed"), [pytest.param(*key, marks=[pytest.mark.ci] * key[1]) for key in IN_R]
)
def test_the_table_and_the_likelihood_are_those_of_r(loss, is_mixed):
    (X, y), (estimates, errors, log_likelihood, sd) = draw(loss), IN_R[loss, is_mixed]
    model = estimator(loss, terms=terms(loss, "x + k" + " + (1 | g)" * is_mixed, "z")).fit(X, y)
    table = model.coefficients()
    assert_allclose((table["estimate"] - estimates) / errors, 0, atol=0.01)
    assert_allclose(table["std_error"], errors, rtol=0.01)
    assert_allclose(model.variance_components()["estimate"], [sd] * is_mixed, rtol=0.01)
    assert ms.anova({loss: model}, X, y).loc[loss, "log_likelihood"] == pytest.approx(
        log_likelihood, abs=0.01
    )
