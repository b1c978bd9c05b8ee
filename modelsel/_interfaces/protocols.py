"""The optional members of models, losses and regularizers, as named protocols, and the check of a part against them.

A part *declares* a member by giving it another value than the interface does. A shortcut such as
`Linear.design_matrix` is true of the formulas beside it, so a subclass that overrides one of those no longer
declares the shortcut that it inherits.
"""

import inspect
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, get_args

import attrs
import numpy as np

from modelsel._interfaces.errors import PluginError
from modelsel._interfaces.loss import LinkName, Loss, Support
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer


@attrs.frozen
class Member:
    """An optional method or attribute.

    Attributes:
        needs: The members that must be declared with it.
        formulas: The methods that it describes. A subclass that overrides one must declare it again.
        values: What it may be, if it is an attribute. A method has none.
        is_mapping: Whether it is a dict from names to such values instead.
    """

    needs: tuple[str, ...] = ()
    formulas: tuple[str, ...] = ()
    values: tuple[object, ...] = ()
    is_mapping: bool = False

    def allows(self, given: object) -> bool:
        if not self.is_mapping:
            return isinstance(given, str | int | np.bool_ | None) and given in self.values
        return isinstance(given, Mapping) and all(
            isinstance(name, str) and name.isidentifier() and each in self.values
            for name, each in given.items()
        )


_BOOLEANS = (False, True)
_METHOD, _FLAG = Member(), Member(values=_BOOLEANS)
_OUTPUTS = ("layout", "outputs", "jvp", "vjp", "second_order", "jacobian", "hessian")
_READERS_OF_X = (*_OUTPUTS, "design_matrix", "forward_pass", "initial_weights")
_LOSS = ("value", "gradient", "hessian", "mean")

PROTOCOLS: dict[type, dict[str, dict[str, Member]]] = {
    Model: {
        "Linearity": {
            "is_linear": _FLAG,
            "design_matrix": Member(needs=("is_linear",), formulas=_OUTPUTS),
        },
        "Fast derivatives": {
            "jacobian": _METHOD,
            "hessian": _METHOD,
            "hessian_blocks": _METHOD,
            "forward_pass": Member(formulas=_OUTPUTS),
            "accepts_sparse": Member(formulas=_READERS_OF_X, values=_BOOLEANS),
        },
        "Training": {
            "trainer": _METHOD,
            "is_smooth": _FLAG,
            "is_double_precision": _FLAG,
            "is_thread_safe": _FLAG,
        },
        "Hyperparameters": {
            "for_rows": _METHOD,
            "hyperparameters": Member(needs=("with_hyperparameters",)),
            "with_hyperparameters": Member(needs=("hyperparameters",)),
            "hyperparameter_gradient": Member(needs=("with_hyperparameters",)),
            "design_gradient": Member(
                needs=("with_hyperparameters", "design_matrix"), formulas=(*_OUTPUTS, "design_matrix")
            ),
        },
    },
    Loss: {
        "Targets": {
            "targets": _METHOD,
            "support": Member(values=get_args(Support)),
            "takes_several_targets": _FLAG,
            "is_categorical": _FLAG,
            "for_targets": _METHOD,
        },
        "Link": {
            "mean": _METHOD,
            "link": Member(formulas=("mean",)),
            "link_name": Member(formulas=("mean",), values=(None, *get_args(LinkName))),
        },
        "Likelihood": {
            "is_likelihood": _FLAG,
            "expected_hessian": Member(formulas=_LOSS),
            "estimate_dispersion": _METHOD,
            "measure_dispersion": Member(formulas=(*_LOSS, "estimate_dispersion")),
            "estimate_parameters": _METHOD,
        },
        "Distribution": {
            "log_density": Member(formulas=_LOSS),
            "target_distribution": Member(needs=("log_density",), formulas=_LOSS),
            "is_continuous": Member(needs=("is_likelihood",), values=_BOOLEANS),
            "free_parameters": Member(needs=("with_free_parameters",), formulas=_LOSS),
            "with_free_parameters": _METHOD,
        },
        "Predictors": {
            "predictors": Member(
                needs=("is_likelihood", "log_density"), values=("identity", "log", "logit"), is_mapping=True
            ),
            "initial_outputs": Member(needs=("predictors",)),
            "predictor_units": Member(needs=("predictors",)),
            "named_intercepts": Member(needs=("predictors",)),
        },
        "Coupled rows": {
            "over_rows": Member(needs=("predictors",)),
            "is_survival": Member(needs=("over_rows",), values=_BOOLEANS),
        },
        "Closed forms": {
            "is_squared_error": Member(formulas=_LOSS, values=_BOOLEANS),
            "is_softmax": Member(formulas=(*_LOSS, "targets"), values=_BOOLEANS),
        },
    },
    Regularizer: {
        "Structure": {
            "is_quadratic": _FLAG,
            "is_separable": _FLAG,
            "per_output": Member(
                needs=("is_quadratic", "is_separable"),
                formulas=("kappa_names", "value", "gradient", "hessian_product"),
                values=_BOOLEANS,
            ),
            "hessian": _METHOD,
        },
        "Normal prior": {
            "nonlinear_kappa": _METHOD,
            "random_effects": Member(needs=("is_quadratic",)),
            "sparse_hessian": Member(
                needs=("is_quadratic",), formulas=("value", "gradient", "hessian_product")
            ),
        },
        "Kinks": {
            "is_smooth": Member(needs=("proximal",), values=_BOOLEANS),
            "proximal": _METHOD,
            "block_labels": Member(needs=("proximal",), formulas=("proximal", "value")),
            "zeroing_kappa": Member(needs=("proximal",), formulas=("proximal", "value")),
        },
        "Set-up": {
            "initial_kappa": _METHOD,
            "for_encoded_columns": Member(formulas=("__init__", "kappa_names")),
        },
    },
}


def declares(part: object, name: str) -> bool:
    """Tell whether `part` declares this optional member, and no subclass has changed its formulas since."""
    kind: type = type(part)
    interface, members = _interface_of(kind)
    member, given, default = members[name], getattr(part, name), getattr(interface, name)
    is_default = given == default if member.values else getattr(given, "__func__", given) is default
    if is_default:
        return False
    return name in getattr(part, "__dict__", ()) or _is_defined_last(kind, name, member.formulas)


def check_declarations(part: object) -> None:
    """Raise a `PluginError` that names the member, if `part` declares one wrongly."""
    kind: type = type(part)
    interface, members = _interface_of(kind)
    for name, member in members.items():
        given = getattr(part, name)
        if not member.values:
            _check_method(f"{kind.__name__}.{name}", given, getattr(interface, name))
        elif not member.allows(given):
            choices = "a dict from names to " * member.is_mapping + " or ".join(map(repr, member.values))
            raise PluginError(f"{kind.__name__}.{name} must be {choices}, not {given!r}.")
    for name, member in members.items():
        for need in member.needs if member.needs and declares(part, name) else ():
            # A subclass may reset a flag, and so give up what it inherits with it.
            is_reset = members[need].values and not _is_defined_last(kind, name, (need,))
            if not (declares(part, need) or is_reset):
                raise PluginError(
                    f"{_declaration(kind.__name__, interface, name)} needs {_declaration('', interface, need)} too."
                )
    if isinstance(part, Loss) and part.link_name not in (None, "identity") and not declares(part, "mean"):
        raise PluginError(f"{kind.__name__}.link_name = {part.link_name!r} needs mean too.")
    for name in (
        ("over_rows", "named_intercepts") if isinstance(part, Loss) and len(part.predictors) > 1 else ()
    ):
        if declares(part, name):
            raise PluginError(f"{kind.__name__}.{name} needs a loss with a single predictor.")


def _check_method(name: str, given: object, default: object) -> None:
    if getattr(given, "__func__", given) is default:
        return
    assert callable(default)
    arguments = list(_signature(default).parameters)[1:]
    rule = f"{name} must be a method that takes ({', '.join(arguments)})"
    if not callable(given):
        raise PluginError(f"{rule}, but it is {given!r}. Give that attribute another name.")
    try:
        _signature(getattr(given, "__func__", given)).bind(*["self"] * inspect.ismethod(given), *arguments)
    except TypeError as error:
        raise PluginError(f"{rule}: {error}.") from error


def _signature(method: Any) -> inspect.Signature:
    return _of_function(method) if inspect.isfunction(method) else inspect.signature(method)


_of_function = lru_cache(maxsize=256)(inspect.signature)  # every fit checks its parts several times


def _declaration(owner: str, interface: type, name: str) -> str:
    """Spell out how a member is declared, such as "proximal" or "Mine.is_smooth = False"."""
    default, path = getattr(interface, name), f"{owner}.{name}".lstrip(".")
    return path if not isinstance(default, bool) else f"{path} = {not default}"


@lru_cache(maxsize=256)
def _interface_of(kind: type) -> tuple[type, dict[str, Member]]:
    """Find the interface of a class, and its optional members. A strategy or a candidate has none."""
    interface = next((each for each in kind.__mro__ if each in PROTOCOLS), object)
    protocols = PROTOCOLS.get(interface, {}).values()
    return interface, {name: member for protocol in protocols for name, member in protocol.items()}


@lru_cache(maxsize=1024)
def _is_defined_last(kind: type, name: str, others: tuple[str, ...]) -> bool:
    """Tell whether no class overrides one of `others` below the class that defines `name`."""
    return name in next(
        vars(each) for each in kind.__mro__ if not vars(each).keys().isdisjoint((name, *others))
    )
