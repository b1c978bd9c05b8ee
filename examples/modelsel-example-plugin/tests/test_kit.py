from modelsel_example import Angle, Huber, Neighbours, Optuna, RadialBasis, WeightElimination

from modelsel import testing


@testing.parametrize_with_checks(
    [Angle(), Huber(), Neighbours(), RadialBasis(), WeightElimination(), Optuna(trials=12)]
)
def test_the_kit_passes(check):
    check()
