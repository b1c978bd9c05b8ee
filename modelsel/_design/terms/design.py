"""The design of an additive model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate

import attrs
import numpy as np
import pandas as pd

from modelsel._design.columns.category import Category
from modelsel._design.columns.column import Input
from modelsel._design.design import Design, position_of
from modelsel._design.encoding import MOST_DENSE_LEVELS
from modelsel._design.matrices import by_rows, csr, with_bias
from modelsel._design.terms.grids import grid_of
from modelsel._design.terms.kinds import Missing, Offset, Plain, Smooth, Term
from modelsel._design.terms.random import Component, Grouped, structure_of
from modelsel._design.terms.strata import Strata
from modelsel._design.terms.syntax import parse
from modelsel._design.terms.values import Values, as_codes
from modelsel._design.terms.written import INTERCEPT
from modelsel._interfaces.arrays import Bools, Floats, Ints, Matrix
from modelsel._interfaces.errors import InputError, listed, suggestion
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.predictors import FURTHER_PREDICTORS
from modelsel._penalties.covariances import Linked, LinkedPenalties
from modelsel._penalties.diagonal import DiagonalPenalties

_ROWS_AT_ONCE = 8192  # a term's temporaries then stay in the processor's cache
_MOST_ZEROS_PER_ENTRY = 5  # in a dense matrix


@attrs.frozen(eq=False, slots=False)
class Terms(Design):
    """The columns of its terms stand side by side. The table's columns that no term reads are `LeftOut`.

    Attributes:
        predictors, outputs: If the loss has several predictors, their names, and the position of each term's. A term's
            weights for the others are held at 0.
    """

    predictors: tuple[str, ...] = ()
    outputs: tuple[int, ...] = ()

    saved_as = "terms"
    shrinks_coefficients = False
    counts_weights = True

    @cached_property
    def inputs(self) -> list[Input]:
        """A column of numbers that also serves as a category is here twice."""
        return list(dict.fromkeys(column for term in self.terms for column in term.inputs))

    @property
    def n_predictors(self) -> int:
        return len(self.predictors) or 1

    def output_of(self, term: Term) -> int:
        return self.outputs[self.terms.index(term)] if self.predictors else 0

    def by_output(self) -> list[list[Term]]:
        return [
            [term for term in self.terms if self.output_of(term) == at] for at in range(self.n_predictors)
        ]

    def label(self, term: Term, name: str | None = None) -> str:
        """Give a term's text, or a name of its own, after its predictor's if there are several."""
        return (
            f"{self.predictors[self.output_of(term)]}: {name or term.text}"
            if self.predictors
            else name or term.text
        )

    def strata(self, values: Floats) -> Ints | None:
        found = (term.group.codes(self.by_name(values)) for term in self.terms if isinstance(term, Strata))
        return next(found, None)

    @cached_property
    def blocks(self) -> dict[Term, slice]:
        """Each term's columns in the matrix."""
        ends = accumulate(term.width for term in self.terms)
        return {term: slice(end - term.width, end) for term, end in zip(self.terms, ends, strict=True)}

    @cached_property
    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self.terms)), [term.width for term in self.terms])

    @cached_property
    def is_sparse(self) -> bool:
        entries = sum(term.entries_per_row for term in self.terms)
        return bool(
            self.width - entries
            > np.clip(entries, MOST_DENSE_LEVELS, _MOST_ZEROS_PER_ENTRY * MOST_DENSE_LEVELS)
        )

    @cached_property
    def grouped(self) -> list[Grouped]:
        return [term for term in self.terms if isinstance(term, Grouped)]

    @property
    def is_grouped(self) -> Bools:
        return np.array([isinstance(term, Grouped) for term in self.terms], dtype=bool)

    @property
    def is_plain(self) -> Bools:
        return np.array([isinstance(term, Plain) for term in self.terms], dtype=bool)

    def products_with(self, number: int) -> Ints:
        """Find the plain terms that have all columns of this one, and more."""
        own = set(self.terms[number].inputs)
        beside = self.by_output()[self.output_of(self.terms[number])]
        return np.flatnonzero(
            self.is_plain & [own < set(term.inputs) and term in beside for term in self.terms]
        )

    @property
    def groupings(self) -> dict[str, int]:
        return {each.name: self.inputs.index(each) for term in self.grouped for each in term.group.categories}

    @cached_property
    def optional(self) -> set[str]:
        needed = {self.names[self.positions[each.name]] for each in self._required}
        return {self.names[at] for at in self.sources} - needed

    @cached_property
    def kappa_of(self) -> dict[Term, slice]:
        """Each term's entries of kappa. Those of linked weights come last."""
        counts = {term: len(list(term.penalties())) for term in self.terms if not structure_of(term)}
        counts |= {term: len(found[0].start) for term in self.terms if (found := structure_of(term))}
        ends = accumulate(counts.values())
        return {
            term: slice(end - count, end) for (term, count), end in zip(counts.items(), ends, strict=True)
        }

    def tuned(self, kappa: Floats) -> "Terms":
        """Give the design that predicts new rows."""
        terms = tuple(
            term.tuned(kappa[self.kappa_of[term]]) if isinstance(term, Grouped) else term
            for term in self.terms
        )
        return self if terms == self.terms else attrs.evolve(self, terms=terms)

    def components(self, kappa: Floats, mask: Bools) -> Iterator[tuple[Grouped, Component]]:
        """Give the variances and correlations of the random effects that are kept."""
        kept, names = self.kept_terms(mask), set[str]()
        for term in (term for term in self.grouped if term in kept):
            own = list(term.components(kappa[self.kappa_of[term]]))
            spelt = {
                each.name: self.label(term, each.name) if self.output_of(term) else each.name for each in own
            }
            if spelt[own[0].name] in names:  # a further series is known by its text
                spelt = {name: f"{each.partition('(')[0]}({term.text})" for name, each in spelt.items()}
            own = [
                Component(spelt[name], value, tuple(map(spelt.__getitem__, of))) for name, value, of in own
            ]
            names.update(each.name for each in own)
            yield from ((term, each) for each in own)

    def contributions(self, values: Floats, slopes: Floats) -> Iterator[Floats]:
        """Give what each term adds to the outputs."""
        named = self.by_name(values)
        return (self._added(term, named, slopes) for term in self.terms)

    def fixed_columns(
        self, values: Floats, slopes: Floats, mask: Bools, most: int
    ) -> Iterator[tuple[str, Floats]]:
        """Give the columns of plain terms, up to so many. Further ones and curves get one column: what they add."""
        named = self.by_name(values)
        for term in (term for term in self.kept_terms(mask) if isinstance(term, Plain | Smooth)):
            has_room = isinstance(term, Plain) and (most := most - term.width) >= 0
            yield (
                term.text,
                term.weighted(np.eye(term.width) if has_room else slopes[self.blocks[term]])(named),
            )

    def by_name(self, values: Floats) -> Values:
        numbers, categories = self._by_kind
        codes = as_codes(values[:, list(categories.values())].T)
        by_number = {name: values[:, at] for name, at in numbers.items()}
        return Values(len(values), by_number, dict(zip(categories, codes, strict=True)))

    def side_by_side(self, values: Values) -> Floats:
        """Undo `by_name`."""
        matrix = np.empty((values.n_rows, len(self.inputs)), order="F")
        for column, each in zip(matrix.T, self.inputs, strict=True):
            codes = values.codes[each.name] if isinstance(each, Category) else None
            column[:] = values.numbers[each.name] if codes is None else np.where(codes < 0, np.nan, codes)
        return matrix

    def __call__(self, values: Floats) -> Matrix:
        return self.matrix(self.by_name(values))

    def matrix(self, values: Values, terms: Sequence[Term] | None = None) -> Matrix:
        """Build the design matrix. With `terms`, the columns of all others are 0."""
        terms = self.terms if terms is None else terms
        return self._sparse(values, terms) if self.is_sparse else self._dense(values, terms)

    def folded(self, weights: Floats) -> Callable[[Matrix], Floats]:
        slopes = weights.reshape(self.width + 1, -1)
        parts = [term.weighted(slopes[block]) for term, block in self.blocks.items() if term.width]

        def outputs(values: Floats) -> Floats:
            named, total = self.by_name(values), slopes[-1:].repeat(len(values), axis=0)
            for part in parts:
                total += part(named)
            return total

        return outputs

    def moves(self, values: Floats, slopes: Floats) -> Iterator[Floats]:
        added = partial(self._added, slopes=slopes)
        named, nothing = self.by_name(values), np.zeros((len(values), slopes.shape[1]))
        for position, column in enumerate(self.columns):
            names = {each.name for each in column.inputs}
            own = [term for term in self.terms if any(each.name in names for each in term.inputs)]
            joint = [term for term in own if len(term.inputs) > 1]  # the others would add only a constant
            usual = self.by_name(self.without(values, position)) if joint else named
            yield sum((added(term, named) for term in own), nothing) - sum(
                added(term, usual) for term in joint
            )

    def plain(self, values: Floats) -> Matrix:
        is_level = np.array([each.n_levels > 0 for each in self.inputs], dtype=bool)
        widths = np.array([each.n_levels or 1 for each in self.inputs], dtype=np.intp)
        columns = np.cumsum(widths) - widths + np.nan_to_num(is_level * values)
        return by_rows(np.where(is_level, ~np.isnan(values), values), columns, int(widths.sum()))

    @property
    def plain_sources(self) -> Ints:
        return np.repeat(self.sources, [each.n_levels or 1 for each in self.inputs])

    def penalties(self, layout: Layout | None = None, sources: Ints | None = None) -> DiagonalPenalties:
        each = [
            (penalty._replace(name=self.label(term, penalty.name)), block.start)
            for term, block in self.blocks.items()
            for penalty in term.penalties()
        ]
        strengths = np.concatenate([[], *(penalty.strengths for penalty, _ in each)])
        columns = np.concatenate([np.arange(0), *(start + penalty.columns for penalty, start in each)])
        starts = np.cumsum([0, *(len(penalty.columns) for penalty, _ in each)])
        matrix = csr((strengths, columns, starts), (len(each), self.width))
        parts = tuple(penalty.name for penalty, _ in each), matrix, self.is_grouped[self.owners]
        count = self.n_predictors
        linked = [
            Linked(self.label(term), found[0], block.start * count + self.output_of(term), found[1])
            for term, block in self.blocks.items()
            if (found := structure_of(term))
        ]
        is_further = [self.output_of(term) for term in self.terms for _ in term.penalties()]
        stiffer = np.where(is_further, FURTHER_PREDICTORS, 1.0)
        return (
            LinkedPenalties(*parts, tuple(linked), count, stiffer=stiffer)
            if linked
            else DiagonalPenalties(*parts, stiffer=stiffer)
        )

    def identified(self, n_outputs: int, is_categorical: bool) -> Bools:
        """Only differences between classes matter, so the first has no plain weights."""
        mask = np.ones((self.width + 1, n_outputs), dtype=bool)
        for term, block in self.blocks.items():
            mask[block, 0] = not (is_categorical and n_outputs > 1 and isinstance(term, Plain))
            if self.predictors:
                mask[block] = np.arange(n_outputs) == self.output_of(term)
        return mask.ravel()

    def kept_terms(self, mask: Bools) -> list[Term]:
        """List the terms that a linear model's mask has not pruned."""
        is_kept = mask.reshape(self.width + 1, -1)
        return [term for term, block in self.blocks.items() if not term.width or is_kept[block].any()]

    def reading(self, is_kept: Bools) -> Bools:
        read = [
            self.positions[each.name]
            for term in self.kept_terms(np.append(is_kept, True))
            for each in term.inputs
        ]
        return np.isin(np.arange(len(self.columns)), read)

    def columns_for(self, names: Iterable[object]) -> Ints:
        """They are those of the named terms, and of all terms that read a named column."""
        known = [*self.names, *(term.text for term in self.terms)]
        chosen = {known[position_of(name, known, "keep")] for name in names}
        reads = (
            [term.text, *(self.names[self.positions[each.name]] for each in term.inputs)]
            for term in self.terms
        )
        return np.flatnonzero(
            np.array([not chosen.isdisjoint(each) for each in reads], dtype=bool)[self.owners]
        )

    def coefficient_rows(self, has_bias: bool) -> tuple[list[str], Matrix]:
        names, columns = [INTERCEPT], [self.width]
        for term, block in self.blocks.items():
            if isinstance(term, Plain):
                names += term.names
                columns += range(block.start, block.stop)
        return names, by_rows(np.ones((len(columns), 1)), np.array(columns), self.width + 1)

    def effect_rows(self, text: str) -> dict[int, tuple[pd.Index, Matrix]]:
        """The text may be a `label`, which names the predictor too."""
        searched, found = dict(enumerate(self.by_output())), {}
        for output, name in enumerate(self.predictors):
            if isinstance(text, str) and text.startswith(f"{name}: "):
                text, searched = text.removeprefix(f"{name}: "), {output: searched[output]}
                break
        for output, own in searched.items():
            if term := _term_among(own, text):
                found[output] = self._effect_rows(term)
        if not found:
            raise InputError(
                f"The model has no term {text!r}. {suggestion(text, map(self.label, self.terms))}"
            )
        return found

    def _effect_rows(self, term: Term) -> tuple[pd.Index, Matrix]:
        if isinstance(term, Offset):
            raise InputError(f"{term.text} is added as it is, so it has no effect to estimate.")
        if isinstance(term, Strata):
            raise InputError(
                f"{term.text} has no effect to estimate. To see its baselines, use predict_survival."
            )
        if isinstance(term, Grouped):
            index, _, block = term.effects()
            return index, by_rows(block.entries, self.blocks[term].start + block.columns, self.width + 1)
        values, index = grid_of(term)
        return index, with_bias(self.matrix(values, [term]), 0.0)

    def effects_shown(self, mask: Bools) -> list[str]:
        return [self.label(term) for term in self.kept_terms(mask) if term.width]

    def table(self, kappa: Floats, mask: Bools) -> pd.DataFrame:
        """A smooth's kappa is that of its curvature. For several directions or levels, it is their geometric mean."""
        variances, rows = dict[Term, list[float]](), []
        for grouped, component in self.components(kappa, mask):
            variances.setdefault(grouped, []).extend([] if component.between else [component.value])
        for term in self.terms:
            pairs = zip(term.penalties(), kappa[self.kappa_of[term]], strict=False)
            main = [value for penalty, value in pairs if penalty.is_main]
            strength = (
                np.prod(np.power(main, 1 / len(main))) if main else np.nan if structure_of(term) else 0.0
            )
            own = variances.get(term, [0.0] if isinstance(term, Grouped) else [])
            rows.append((strength, own[0] if len(own) == 1 else np.nan))
        index = pd.Index([term.text for term in self.terms], dtype=object)
        if self.predictors:
            names = [self.predictors[at] for at in self.outputs]
            index = pd.MultiIndex.from_arrays([names, index], names=["predictor", None])
        return pd.DataFrame(rows, index, ["kappa", "variance"], dtype=float)

    def variances_of_new_levels(
        self, values: Floats, kappa: Floats, mask: Bools, skipped: Sequence[str] = ()
    ) -> Floats:
        named, kept = self.by_name(values), self.kept_terms(mask)
        variances = np.zeros((len(values), self.n_predictors))
        for term in self.grouped:
            if term in kept and not any(each.name in skipped for each in term.optional_inputs):
                variances[:, self.output_of(term)] += term.new_variances(named, kappa[self.kappa_of[term]])
        return variances

    def _added(self, term: Term, named: Values, slopes: Floats) -> Floats:
        if isinstance(term, Offset):
            return term.added(named.numbers[term.column.name])[:, None]
        return term.weighted(slopes[self.blocks[term]])(named)

    def _dense(self, values: Values, terms: Sequence[Term]) -> Floats:
        matrix = np.zeros((values.n_rows, self.width))
        for rows in row_ranges(values.n_rows):
            part = values.take(rows)
            for term in terms:
                block, into = term.block(part), matrix[rows, self.blocks[term]]
                if block.at is None:
                    into[:] = block.entries
                else:
                    np.put_along_axis(into, block.columns, block.entries, axis=1)
        return matrix

    def _sparse(self, values: Values, terms: Sequence[Term]) -> Matrix:
        ends = np.cumsum([0, *(term.entries_per_row for term in terms)])
        entries, columns = np.empty((values.n_rows, ends[-1])), np.empty((values.n_rows, ends[-1]), np.int32)
        for rows in row_ranges(values.n_rows):
            part = values.take(rows)
            for term, start, end in zip(terms, ends, ends[1:], strict=False):
                block = term.block(part)
                entries[rows, start:end] = block.entries
                columns[rows, start:end] = self.blocks[term].start + block.columns
        return by_rows(entries, columns, self.width)

    def _on_unseen(self, unseen: dict[Input, list[str]]) -> Iterator[str]:
        """A random effect expects new levels."""
        for column in self._required if unseen else ():
            if isinstance(column, Category) and column in unseen:
                yield (
                    f"Column {column.name!r} has levels that were not seen in training: {listed(unseen[column])}. "
                    f"They count as the commonest level, {column.level_names[column.commonest]!r}."
                )

    def _extrapolates(self, column: Input) -> bool:
        own = (term for term in self.terms if column in term.inputs and not isinstance(term, Offset))
        own = (term for term in own if column not in term.optional_inputs)
        return any(not (isinstance(term, Smooth) and term.splines[0].period) for term in own)

    @cached_property
    def _required(self) -> list[Input]:
        pairs = ((term, each) for term in self.terms for each in term.inputs)
        return list(dict.fromkeys(each for term, each in pairs if each not in term.optional_inputs))

    @cached_property
    def _by_kind(self) -> tuple[dict[str, int], dict[str, int]]:
        """The positions among the values of the numbers, and of the categories."""
        numbers, categories = dict[str, int](), dict[str, int]()
        for at, each in enumerate(self.inputs):
            (categories if isinstance(each, Category) else numbers)[each.name] = at
        return numbers, categories


def _term_among(terms: list[Term], text: str) -> Term | None:
    """Find a term by its text. Its spaces may differ, and its options may be left out if only one term fits."""
    texts = {term.text: term for term in terms}
    if isinstance(text, str) and text.strip() in texts:
        return texts[text.strip()]
    if len(asked := parse(text)) != 1:
        return None
    written = {parse(term.text)[0]: term for term in terms if not isinstance(term, Missing)}
    fitting = [term for each, term in written.items() if each.fits(asked[0])]
    return written.get(asked[0]) or (fitting[0] if len(fitting) == 1 else None)


def row_ranges(n_rows: int) -> Iterator[slice]:
    return (slice(start, start + _ROWS_AT_ONCE) for start in range(0, n_rows, _ROWS_AT_ONCE))
