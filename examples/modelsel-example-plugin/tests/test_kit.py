from modelsel_example import Huber, Optuna, RadialBasis, WeightElimination

from modelsel import testing


@testing.parametrize_with_checks([Huber(), RadialBasis(), WeightElimination(), Optuna(trials=12)])
def test_the_kit_passes(check):
    check()
