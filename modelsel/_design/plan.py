"""From what a user says of a table's columns, and the table itself, to its `Design`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd

from modelsel._data import limits
from modelsel._design.columns.category import Category
from modelsel._design.columns.column import Column, LeftOut, Note
from modelsel._design.columns.far_cells import on_far_cells
from modelsel._design.columns.kinds import BUILT_IN, Learn, as_kind, doubts_on, learn_columns
from modelsel._design.columns.number import Number
from modelsel._design.columns.plugged import InTraining
from modelsel._design.columns.texts import by_words
from modelsel._design.design import Design, position_of, with_parts
from modelsel._design.encoding import Encoding, SparseEncoding
from modelsel._design.notes import on_merged_levels, on_numbers_in_by, sentences, with_gaps
from modelsel._design.terms.auto import automatic_terms
from modelsel._design.terms.checks import check_terms
from modelsel._design.terms.collinearity import refuse_collinear
from modelsel._design.terms.columns import Columns
from modelsel._design.terms.formula import Formula, by_output, with_spelling, written_in
from modelsel._design.terms.kinds import Missing, Offset, Plain
from modelsel._design.terms.learning import learn_terms
from modelsel._design.terms.syntax import parse
from modelsel._design.terms.written import Written, quoted
from modelsel._files.roles import Roles
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Matrix, issparse
from modelsel._interfaces.errors import InputError, listed
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._interfaces.predictors import n_outputs
from modelsel._interfaces.regularizer import Regularizer

KnownColumns = Mapping[str, Column]

_WIDEST_OFFSET = 50  # a factor of 1e21 between rows, which swamps the digits of any sum


class Sample(NamedTuple):
    """The rows that a design is learnt from.

    Attributes:
        table: A frame with column names of type str, or a sparse matrix.
        has_names: Whether those names are the user's.
        gaps: If these are only some of the rows, each column's empty cells in all of them, in words.
        learnt: The columns that are already learnt, by their names.
    """

    table: pd.DataFrame | Matrix
    has_names: bool
    weights: Floats
    targets: Floats
    loss: Loss
    gaps: Sequence[str] = ()
    learnt: KnownColumns | None = None

    @property
    def told(self) -> dict[str, str]:
        """The `gaps` by the names of their columns."""
        return dict(zip(self.table.columns, self.gaps, strict=False))


class Remarks(NamedTuple):
    """What to say of the columns: `notes` for the summary, and `doubts` to warn of.

    `values` are the sample's, if learning has read them anyway.
    """

    notes: list[str]
    doubts: list[str]
    values: Floats | None = None


@attrs.frozen(kw_only=True)
class Plan:
    """An estimator's settings of the same names. A plain encoding is made to suit the model and the regularizer."""

    terms: Formula | None = None
    columns: Mapping[object, object] | None = attrs.field(default=None)
    exposure: object = None
    offset: object = None
    model: Model | None = None
    regularizer: Regularizer | None = None

    @columns.validator
    def _check(self, _: object, columns: object) -> None:
        if not isinstance(columns, Mapping | None):
            raise InputError(f"columns must be a dict such as {{'zip': 'category'}}, not {columns!r}.")
        for kind in (columns or {}).values():
            as_kind(kind)
        for name in ("exposure", "offset"):
            if type(given := getattr(self, name)) is bool or not isinstance(
                given, str | int | np.integer | None
            ):
                raise InputError(f"{name} must name a column of X, but it is a {type(given).__name__}.")
        self._written()

    @property
    def keeps_sparse(self) -> bool:
        """Whether a large sparse matrix can stay so. It cannot if any of its columns is named."""
        return not self.columns and all(each is None for each in (self.terms, self.exposure, self.offset))

    @property
    def takes_several_targets(self) -> bool:
        return self.terms is None

    @property
    def needs_complete_rows(self) -> bool:
        """Whether rows with empty cells are left out. Filling them in would bias the coefficients."""
        return self._written() is not None

    def roles(self, roles: Roles) -> Roles:
        """Tell the reader of a file which columns are needed, and what they must hold."""
        written, declared = self._written(), {str(name): kind for name, kind in (self.columns or {}).items()}
        offsets = {str(each) for each in (self.exposure, self.offset) if each is not None}
        named = {name for term in written or () for name in term.names}
        # A column that only groups the rows stays text.
        measured = {each.source for term in written or () for each in term.measured}
        of_kind = {kind: {name for name in declared if declared[name] == kind} for kind in ("number", "date")}
        return attrs.evolve(
            roles,
            inputs=None if written is None else named | offsets | declared.keys(),
            texts=((named - measured) | declared.keys()) - of_kind["number"] - of_kind["date"],
            numbers=offsets | of_kind["number"],
            dates=of_kind["date"],
        )

    def without_terms(self, names: Iterable[str]) -> "Plan":
        """Ask for a plain encoding of those of a table's columns that the terms read, with their exposure or offset."""
        read = self.roles(Roles(target="")).inputs
        unread: dict[object, object] = {
            name: "ignore" for name in names if read is not None and name not in read
        }
        offsets: dict[str, Any] = {}
        first = next(iter(self.terms.values())) if isinstance(self.terms, Mapping) else self.terms
        for term in (
            term for term in (first and written_in(first)) or () if term.function in ("exposure", "offset")
        ):
            (column,) = term.columns
            if (term.function, column.function) == ("offset", "log") or not column.function:
                offsets["exposure" if column.function else term.function] = column.source
        return attrs.evolve(self, terms=None, columns={**unread, **(self.columns or {})} or None, **offsets)

    def respelt(self, spelling: Callable[[str, str], str]) -> "Plan":
        """Spell each column's name as `spelling` does, which also gets the flag that named it."""
        return attrs.evolve(
            self,
            terms=self.terms and with_spelling(self.terms, lambda name: spelling(name, "--terms")),
            columns=self.columns
            and {spelling(str(name), "--column"): kind for name, kind in self.columns.items()},
            exposure=self.exposure and spelling(str(self.exposure), "--exposure"),
            offset=self.offset and spelling(str(self.offset), "--offset"),
        )

    def learn(self, sample: Sample) -> tuple[Design, Remarks]:
        if issparse(sample.table):
            return SparseEncoding.learn(sample.table, sample.weights), Remarks([], [])
        limits.check_cells(*sample.table.shape)
        if self.terms is not None and not sample.has_names:  # as in scikit-learn, they are x0, x1 and so on
            sample = sample._replace(table=sample.table.add_prefix("x"))
        names = list(sample.table.columns)
        kinds = {
            names[position_of(name, names, "columns")]: as_kind(kind)
            for name, kind in (self.columns or {}).items()
        }
        kinds |= {name: partial(_as_learnt, column) for name, column in (sample.learnt or {}).items()}
        offsets = [
            parse(f"{setting}({quoted(names[position_of(name, names, setting)])})")[0]
            for setting, name in (("exposure", self.exposure), ("offset", self.offset))
            if name is not None
        ]
        design, remarks = (self._encoding if self.terms is None else self._terms)(sample, kinds, offsets)
        for term in design.offsets:
            _check_offset(term, design, sample)
        remarks.doubts.extend(on_far_cells(sample.table, design.inputs, sample.weights))
        return design, remarks

    def _written(self) -> list[Written] | None:
        return None if self.terms is None else written_in(self.terms)

    def _columns(
        self, frame: pd.DataFrame, sample: Sample, centred: bool, kinds: dict[str, Learn]
    ) -> list[Column]:
        """Text is read by default only if all rows are at hand, since its effects come from folds of them."""
        is_open = self.model is None and self.regularizer is None and self.terms is None
        return [
            by_words(each, frame[each.name], sample.weights, centred, with_levels=is_open)
            if isinstance(each, Category | LeftOut) and each.name not in kinds and not sample.gaps
            else each
            for each in learn_columns(frame, sample.weights, centred, kinds)
        ]

    def _encoding(
        self, sample: Sample, kinds: dict[str, Learn], written: list[Written]
    ) -> tuple[Design, Remarks]:
        frame, kinds = sample.table, {term.columns[0]: BUILT_IN["number"] for term in written} | kinds

        def learnt(centred: bool) -> Encoding:
            columns = {each.name: each for each in self._columns(frame, sample, centred, kinds)}
            offsets = [_offset(term, columns[term.columns[0]]) for term in written]
            return Encoding.of(list(columns.values()), offsets, len(frame), centred)

        design = learnt(centred=True)
        takes_more = self.regularizer is None or capabilities.follows_encoding(self.regularizer)
        if (model := self.model) is not None:
            width = _without_indicators(design).width
            has_slopes, layout = (
                capabilities.has_coefficients(model, width),
                model.layout(width, n_outputs(sample.loss, sample.targets)),
            )
            if has_slopes and layout.penalized.all():  # it has no bias to take up the means
                design = learnt(centred=False)
            # A formula reads its columns by position.
            takes_more &= has_slopes or layout.has_hidden_units or capabilities.depends_on_rows(model)
        design = design if takes_more else _without_indicators(design)
        offsets = {term.columns[0] for term in written}
        columns = [column for column in design.columns if column.name not in offsets]
        cells = with_parts(frame, columns)
        notes = [
            *(note for column in columns for note in column.notes()),
            *on_merged_levels(cells, design.inputs),
        ]
        for column, told in with_gaps(design.used, cells, sample.told):
            fate = "count as their column's mean" if column.imputes_gaps else "have an effect of their own"
            notes.append((f"missing values {fate}: {{}}", told))
        guessed = (column for column in columns if column.name not in kinds)
        return design, Remarks(sentences(notes), list(doubts_on(frame, guessed)))

    def _terms(
        self, sample: Sample, kinds: dict[str, Learn], offsets: list[Written]
    ) -> tuple[Design, Remarks]:
        assert self.terms is not None
        frame, notes, written = sample.table, list[Note](), self._written()
        asked = by_output(self.terms, sample.loss)
        weights, on_gaps = _complete(written or [], sample)
        if is_automatic := written is None:
            found = self._columns(
                frame.drop(columns=[term.columns[0] for term in offsets]), sample, True, kinds
            )
            kinds = kinds | {
                each.name: partial(_as_learnt, each) for each in found if isinstance(each, InTraining)
            }
        columns, written = Columns(frame, weights, sample.targets, kinds, sample.loss), []
        for output, own in asked.items():
            if own is None:
                own = automatic_terms(found, columns, output=output)
                whose = f" of {columns.predictors[output]}" if columns.predictors else ""
                texts = [term.text for term in own + offsets * (not output)]
                notes.append((f"terms{whose}: {{}}", " + ".join(texts) or "1"))
            written += own
        if is_automatic:
            notes += [
                note for each in found if not any(one.width for one in each.inputs) for note in each.notes()
            ]
        design = learn_terms([*written, *(term for term in offsets if term not in written)], columns)
        for terms in design.by_output():
            check_terms(terms, columns, is_automatic, is_sample=bool(sample.gaps))
            refuse_collinear(terms, columns.values.take(columns.counted))
        # A column that the user groups by is meant to be a category, whatever it looks like.
        plain = {each for term in design.terms if isinstance(term, Plain) for each in term.inputs}
        guessed = [
            each for each in design.inputs if is_automatic or each in plain or not isinstance(each, Category)
        ]
        doubts = doubts_on(columns.frame, (each for each in guessed if each.name not in kinds))
        notes += [
            *on_merged_levels(columns.frame, design.inputs),
            *on_gaps,
            *on_numbers_in_by(design, columns),
        ]
        imputed = (
            "missing values have their column's mean effect, which biases correlated columns' effects: {}"
        )
        numbers = (each for each in design.inputs if isinstance(each, Number))
        notes += (
            [(imputed, told) for _, told in with_gaps(numbers, columns.frame, sample.told)]
            if is_automatic
            else []
        )
        added = "terms were added for what being missing tells: {}"
        notes += [(added, design.label(term)) for term in design.terms if isinstance(term, Missing)]
        return design, Remarks(sentences(notes), list(doubts), design.side_by_side(columns.values))


def _as_learnt(column: Column, cells: pd.Series, weights: Floats, centred: bool) -> Column:
    return column


def _offset(term: Written, column: Column) -> Offset:
    if not isinstance(column, Number):
        raise InputError(f"{term.text} needs numbers, but columns gives {column.name!r} another kind.")
    return Offset(term.text, column, term.function == "exposure")


def _check_offset(term: Offset, design: Design, sample: Sample) -> None:
    table = with_parts(sample.table, [design.columns[design.positions[term.column.name]]])
    term.check(given := term.column.read(table[term.column.name]), table.index)
    link = capabilities.link_name(sample.loss, design.output_of(term))
    if link in ("log", "logit") and np.ptp(term.added(given)) > _WIDEST_OFFSET:
        raise InputError(
            f"{term.text} is added on a logarithmic scale, where its range from {given.min():g} to {given.max():g} "
            "is too wide for any model. If the prediction is in proportion to it, make it an exposure."
        )
    if sample.targets.shape[1] > 1 and sample.loss.is_categorical:
        raise InputError(f"{term.text} needs two classes: with more, it would move them all alike.")
    if term.is_exposure and link == "identity":
        raise InputError(
            f"{term.text} multiplies the prediction, which takes a loss with a log link, such as 'poisson', 'gamma' or "
            "'tweedie'. To add a column to the prediction as it is, make it an offset."
        )


def _complete(written: list[Written], sample: Sample) -> tuple[Floats, list[Note]]:
    """Give no weight to the rows in which a term lacks a cell, and say so."""
    read = {name for term in written if term.function not in ("offset", "exposure") for name in term.names}
    counted = sample.weights > 0
    is_empty = {name: sample.table[name].isna().to_numpy() & counted for name in sample.table if name in read}
    if not any((counts := {name: np.count_nonzero(each) for name, each in is_empty.items()}).values()):
        return sample.weights, []
    weights = sample.weights * ~np.any(list(is_empty.values()), axis=0)
    gaps = [f"{name} ({sample.told.get(name, count)})" for name, count in counts.items() if count]
    if np.count_nonzero(weights) < 2:
        raise InputError(f"The terms need complete rows, but nearly all have an empty cell: {listed(gaps)}.")
    count = "" if sample.gaps else f"{np.count_nonzero(sample.weights != weights):,} "
    return weights, [
        (f"{count}rows with empty cells were left out, though they can be predicted: {{}}", each)
        for each in gaps
    ]


def _without_indicators(encoding: Encoding) -> Encoding:
    plain = (
        attrs.evolve(each, gaps=0.0) if type(each) is Number and each.gaps else each
        for each in encoding.columns
    )
    return attrs.evolve(encoding, columns=tuple(plain))
