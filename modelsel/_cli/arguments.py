"""The options that several commands share. Each field of a group is one option."""

import inspect
from collections import Counter
from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import attrs
from typer import Option
from typer.core import TyperCommand, TyperOption

from modelsel._cli.options import by_predictor, column_kinds, make_part
from modelsel._files.formats.dialect import Dialect
from modelsel._interfaces.errors import InputError

if TYPE_CHECKING:
    from modelsel._cli.settings import Settings
    from modelsel._files.roles import Roles

_LOSSES = (
    "squared, binomial, poisson, negative-binomial, gamma, tweedie, quantile, softmax, normal, student, beta, ordinal, "
    "zero-inflated-poisson, zero-inflated-negative-binomial or a plugin's. By default from the target. Repeat it to "
    "compare losses."
)
_REGULARIZERS = "lasso, elastic-net, group-lasso, weight-decay or a plugin's."
_KINDS = "number, category, date, text, ignore or a plugin's kind."


@attrs.frozen
class FileOptions:
    """How a file is written. Without a value, the file itself decides."""

    sep: Annotated[str | None, Option(metavar="CHAR", help="Between cells, or 'tab'.")] = None
    decimal: Annotated[str | None, Option(metavar="CHAR", help="The decimal mark.")] = None
    thousands: Annotated[str | None, Option(metavar="CHAR", help="The thousands separator.")] = None
    encoding: Annotated[str, Option(metavar="NAME", help="The file's text encoding.")] = "utf-8"
    skip_rows: Annotated[int, Option(metavar="N", min=0, max=10_000, help="Lines to skip at the top.")] = 0
    day_first: Annotated[bool, Option("--day-first", help="Read 03/04/2024 as 3 April.")] = False
    month_first: Annotated[bool, Option("--month-first", help="Read 03/04/2024 as March 4.")] = False

    def dialect(self) -> Dialect:
        if self.day_first and self.month_first:
            raise InputError("Pass --day-first or --month-first, not both.")
        order = self.day_first if self.day_first or self.month_first else None
        return Dialect(self.sep, self.decimal, self.thousands, self.encoding, self.skip_rows, order)


@attrs.frozen
class FitOptions:
    """What the columns mean, and how models are fitted to them."""

    target: Annotated[str, Option(metavar="COLUMN", help="The column to predict.")]
    loss: Annotated[list[str] | None, Option(metavar="NAME", help=_LOSSES)] = None
    event: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="For survival: 1 if the target is the time of the event, 0 if censored."
        ),
    ] = None
    start: Annotated[
        str | None, Option(metavar="COLUMN", help="With --event: when each row came to be at risk.")
    ] = None
    regularizer: Annotated[
        str | None, Option(metavar="NAME", help=f"{_REGULARIZERS} By default one weight decay per column.")
    ] = None
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave it out. Repeatable.")] = None
    category: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Read this column as categories. Repeatable.")
    ] = None
    column: Annotated[list[str] | None, Option(metavar="NAME=KIND", help=f"{_KINDS} Repeatable.")] = None
    exposure: Annotated[
        str | None, Option(metavar="COLUMN", help="What the prediction is in proportion to.")
    ] = None
    offset: Annotated[str | None, Option(metavar="COLUMN", help="What to add on the link's scale.")] = None
    weight: Annotated[str | None, Option(metavar="COLUMN", help="Each row's weight.")] = None
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep rows of one label on one side of every split.")
    ] = None
    seed: Annotated[
        int, Option(metavar="N", min=0, max=2**32 - 1, help="Fixes the splits and starting weights.")
    ] = 0
    jobs: Annotated[int | None, Option(metavar="N", help="Cores to use; all by default.")] = None

    def models(self, labels: Sequence[str]) -> list[tuple[str, int, "FitOptions"]]:
        """Pair several losses with as many models, or with one. Give each pair's label, model and options."""
        if len(losses := self.loss or ()) < 2:
            return [(label, at, self) for at, label in enumerate(labels)]
        if len(labels) not in (1, len(losses)):
            raise InputError(
                f"Give one model for all {len(losses)} losses, or one for each, not {len(labels)}."
            )
        pairs = ((loss, at % len(labels)) for at, loss in enumerate(losses))
        return [(f"{loss}: {labels[at]}", at, attrs.evolve(self, loss=[loss])) for loss, at in pairs]

    def roles(self, terms: str | None = None, **others: Any) -> "Roles":
        from modelsel._design.from_files import curves_in
        from modelsel._files.roles import Roles

        return Roles(
            target=self.target,
            curves=curves_in(self._formula(terms)) if terms else (),
            loss=self._loss(),
            event=self.event,
            start=self.start,
            ignore=self.ignore or (),
            category=self.category or (),
            weight=self.weight,
            group=self.group,
            **others,
        )

    def settings(self, terms: str | None = None, **others: Any) -> "Settings":
        from modelsel._cli.settings import Settings
        from modelsel._design.plan import Plan

        columns = column_kinds(self.column or ())
        return Settings(
            regularizer=None if self.regularizer is None else make_part("regularizer", self.regularizer),
            plan=Plan(
                terms=terms and self._formula(terms),
                columns=columns,
                exposure=self.exposure,
                offset=self.offset,
            ),
            n_jobs=self.jobs,
            seed=self.seed,
            **others,
        )

    def _loss(self) -> Any:
        if len(losses := self.loss or []) > 1:
            raise InputError(f"--loss takes one value, but is given {len(losses)} times.")
        name = losses[0] if losses else "cox" if self.event else self.exposure and "poisson"
        if self.event and name != "cox":
            raise InputError("--event fits Cox's model, so leave --loss out.")
        if not self.event and (self.start or name == "cox"):
            raise InputError(
                "A survival model needs --event, which names the column that says who had the event."
            )
        return make_part("loss", name) if name else None

    def _formula(self, terms: str) -> str | dict[str, str]:
        return by_predictor(terms) if self.loss else terms


class StrictCommand(TyperCommand):
    """A command that refuses a second value of an option that takes one. Typer would silently keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                raise InputError(f"{option.opts[0]} takes one value, but is given {count} times.")
        return super().parse_args(ctx, args)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each group among a command's parameters, and pass the command whole groups."""
    own = inspect.signature(command).parameters
    groups = {
        name: each.annotation for name, each in own.items() if each.annotation in (FitOptions, FileOptions)
    }

    @wraps(command)
    def grouped(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(*map(given.pop, attrs.fields_dict(group)))
        command(**given)

    shown = [each for name, each in own.items() if name not in groups]
    shown += [each for group in groups.values() for each in inspect.signature(group).parameters.values()]
    shown.sort(key=lambda each: each.default is not each.empty)  # the required ones come first
    grouped.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    return grouped
