"""The built-in candidates by name. Where time is short, the later ones give way."""

from modelsel._estimators.blend.candidate import Candidate
from modelsel._estimators.candidates.additive import Additive
from modelsel._estimators.candidates.kernel import Kernels
from modelsel._estimators.candidates.linear import Straight
from modelsel._estimators.candidates.nets import Nets
from modelsel._estimators.candidates.trees import Trees

BUILT_IN: dict[str, type[Candidate]] = {
    "linear": Straight,
    "trees": Trees,
    "additive": Additive,
    "kernel": Kernels,
    "nets": Nets,
}
