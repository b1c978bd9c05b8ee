from modelsel_example import Angle, GammaShape, Huber, Neighbours, Optuna, RadialBasis, WeightElimination

from modelsel import testing


@testing.parametrize_with_checks(
    [Angle(), GammaShape(), Huber(), Neighbours(), RadialBasis(), WeightElimination(), Optuna(trials=12)]
)
def test_the_kit_passes(check):
    check()
