"""Calling someone's methods on one example, and saying which of them is at fault."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from modelsel._interfaces.arrays import Floats, read_only
from modelsel._interfaces.errors import InputError

Methods = dict[str, tuple[str, list[tuple[int, ...]]]]

_ROUNDING = 1e-9
_MAY_CHANGE = ("weights", "outputs", "tangent", "cotangent", "kappa")
_DIFFERENCE_ERROR = 1e-6
# The second step passes closer to a kink or a sharp turn. The third drowns less in a large value.
_STEPS = (1e-5, 1e-7, 1e-3)


def show(value: object) -> str:
    if isinstance(value, np.ndarray):
        return np.array2string(value, precision=6, threshold=40, separator=", ").replace("\n", "")
    return repr(value)


class Probe:
    """One part and one small example.

    Attributes:
        example: The arguments, by name.
        methods: For each method, the names of its arguments and the shapes that it may return.
        is_first: Whether it is the first of its kind. Checks that vary the example by themselves need only that.
    """

    rounding = _ROUNDING

    def __init__(
        self, part: Any, example: Mapping[str, Any], methods: Methods, is_first: bool = False
    ) -> None:
        self.part, self.example, self.methods, self.is_first = part, example, methods, is_first

    def of(self, part: object) -> "Probe":
        """Put another part on the same example."""
        return Probe(part, self.example, self.methods)

    def at(self, **changes: object) -> "Probe":
        """Put the same part on an example with other arguments."""
        other = Probe(self.part, {**self.example, **changes}, self.methods)
        other.rounding = self.rounding
        return other

    def fail(self, method: str, complaint: str) -> NoReturn:
        lines = "".join(f"\n    {name} = {show(value)}" for name, value in self.example.items())
        raise AssertionError(f"{type(self.part).__name__}.{method} {complaint}\n  on this example:{lines}")

    def run(self, method: str, function: Callable[..., Any], /, **arguments: object) -> Any:
        """Call `function` on copies of the arguments. Blame `method` if that raises, or changes an array."""
        copies = {name: _copied(value) for name, value in arguments.items()}
        try:
            result = function(*copies.values())
        except Exception as error:
            self.fail(method, f"raised {type(error).__name__}: {error}")
        for name, value in arguments.items():
            if value is not copies[name] and not is_same(value, copies[name]):
                self.fail(method, f"changed its argument {name} from {show(value)} to {show(copies[name])}.")
        return result

    def attempt(self, method: str, *arguments: object) -> Any:
        return self.run(method, lambda: getattr(self.part, method)(*arguments))

    def answer(self, method: str, **changes: object) -> Any:
        """Call a method on the example's arguments, with some of them replaced."""
        return self.run(method, getattr(self.part, method), **self.arguments(method, **changes))

    def call(self, method: str, **changes: object) -> Floats:
        return self.numbers(method, self.answer(method, **changes), self.methods[method][1])

    def arguments(self, method: str, **changes: object) -> dict[str, Any]:
        return {name: changes.get(name, self.example[name]) for name in self.methods[method][0].split()}

    def numbers(self, method: str, answer: object, shapes: list[tuple[int, ...]]) -> Floats:
        """Return a copy of a method's answer as floats. Fail unless it is finite, and has one of these shapes."""
        result: Floats = self.run(method, lambda: np.array(answer))
        if result.shape not in shapes:
            self.fail(method, f"returned the shape {result.shape}, not {' or '.join(map(str, shapes))}.")
        if result.dtype.kind not in "fiu" or not np.isfinite(result).all():
            self.fail(method, f"must return finite numbers, but returned {show(result)}.")
        return result.astype(np.float64)

    def equal(self, method: str, claimed: ArrayLike, expected: ArrayLike, source: str) -> None:
        """Fail unless two computations differ only by rounding."""
        ours, theirs = np.broadcast_arrays(np.asarray(claimed, float), np.asarray(expected, float))
        self._compare(method, ours, theirs, self.rounding * np.abs(theirs).max(initial=1e-3), source)

    def derivative(
        self,
        method: str,
        claimed: Floats,
        of: str,
        function: Callable[[Floats], ArrayLike],
        at: Floats,
        directions: Floats,
    ) -> None:
        """Fail unless `claimed` holds the slopes of `function` along each of `directions`, in its last axis."""
        noise = _ROUNDING * np.abs(function(at)).max(initial=0) + 1e-12
        allowed = _DIFFERENCE_ERROR * np.abs(claimed) + noise + _ROUNDING * np.abs(claimed).max(initial=0)
        nearest = np.full_like(claimed, np.inf)
        for step in _STEPS:
            rises = [np.subtract(function(at + step * way), function(at - step * way)) for way in directions]
            slopes = np.stack(rises, axis=-1).reshape(claimed.shape) / (2 * step)
            nearest = np.where(np.abs(slopes - claimed) < np.abs(nearest - claimed), slopes, nearest)
            if (np.abs(nearest - claimed) <= allowed).all():
                return
        self._compare(method, claimed, nearest, allowed, f"finite differences of {of}")

    def differentiates(self, method: str, of: str, along: Floats | None = None) -> None:
        """Fail unless `method` is the derivative of the method `of` in the weights, or along one direction."""
        at = self.example["weights"]
        ways = np.eye(len(at)) if along is None else along[None]
        self.derivative(method, self.call(method), of, lambda moved: self.call(of, weights=moved), at, ways)

    def products(self, method: str) -> Floats:
        """Call `method` with each unit vector as its tangent, and stack the results along a last axis."""
        units = np.eye(len(self.example["tangent"]))
        return np.stack([self.call(method, tangent=unit) for unit in units], axis=-1)

    def is_symmetric(self, method: str, matrices: Floats) -> None:
        self.equal(method, matrices, matrices.mT, "the mirrored entry of its matrix, which must be symmetric")

    def goes_by_row(self, method: str, *tables: str) -> None:
        """Fail unless `method` gives the same when it is called on each row of the `tables` alone."""
        alone = []
        for row in range(len(self.example[tables[0]])):
            own = {name: self.example[name][[row]] for name in tables}
            alone.append(np.atleast_1d(self.answer(method, **own)))
        self.equal(method, self.call(method), np.concatenate(alone), "one call for each row")

    def leaves_no_trace(self) -> None:
        """Check that each method takes read-only arrays, as the core passes, and never keeps or reuses a result."""
        for method in self.methods:
            expected = self.call(method)
            given = self.arguments(method).values()
            first = self.attempt(method, *(_locked(value) for value in given))
            self.equal(method, first, expected, "an earlier call with the same arguments")
            # Half of a count or of an event would be refused.
            others = (
                value[::-1].copy()
                if method == "targets"
                else value / 2
                if _is_floats(value)
                else _copied(value)
                for value in given
            )
            self.attempt(method, *others)
            self.equal(method, first, expected, "the same array before a later call overwrote it")
            self._forgets(method)

    def _forgets(self, method: str) -> None:
        """Check that an array which changes in place is read again. The core reuses its buffers."""
        for name, value in self.arguments(method).items():
            if name in _MAY_CHANGE:
                arguments = {key: _copied(each) for key, each in self.arguments(method).items()}
                self.attempt(method, *arguments.values())
                arguments[name] *= 0.9
                again = np.array(self.attempt(method, *arguments.values()))
                source = f"a new array with those values. Never remember {name} by its identity"
                self.equal(method, again, self.call(method, **{name: 0.9 * value}), source)

    def _compare(self, method: str, ours: Floats, theirs: Floats, allowed: ArrayLike, source: str) -> None:
        excess = np.abs(ours - theirs) - allowed
        if not (excess <= 0).all():
            index = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
            place = f" at entry {list(index)}" if index else ""
            self.fail(method, f"gives {ours[index]:.10g}{place}, against {theirs[index]:.10g} from {source}.")


def _is_floats(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def _copied(value: Any) -> Any:
    if issparse(value):
        return value.copy()
    return value.copy(order="K") if isinstance(value, np.ndarray) else value


def is_same(left: Any, right: Any) -> bool:
    if isinstance(right, list | tuple):
        return len(left) == len(right) and all(map(is_same, left, right))
    return np.array_equal(*(each.toarray() if issparse(each) else each for each in (left, right)))


def _locked(value: Any) -> Any:
    return read_only(_copied(value)) if isinstance(value, np.ndarray) else value


def is_refused(method: Callable[..., object], *arguments: object) -> bool:
    """Tell whether a call raises `InputError`. Any other error is left for the checks to report."""
    try:
        method(*arguments)
    except Exception as error:
        return isinstance(error, InputError)
    return False
