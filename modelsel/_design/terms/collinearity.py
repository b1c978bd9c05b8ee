"""Finding plain terms whose coefficients no data could tell apart."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array

from modelsel._data import limits
from modelsel._design.terms.design import Terms, row_ranges
from modelsel._design.terms.kinds import Plain, Term
from modelsel._design.terms.values import Values
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import InputError, listed
from modelsel._linalg.mixed import Mixed

_LEAST_OWN_VARIANCE = 1e-11  # of a column's: with less, its coefficient would have no digits
_LEAST_PART = 1e-5  # of a column, for another to count as one of its sources


def refuse_collinear(terms: Sequence[Term], values: Values) -> None:
    """`values` has only the rows that count."""
    plain = [term for term in terms if isinstance(term, Plain)]
    names = [name for term in plain for name in term.names]
    if len(names) + 1 >= values.n_rows:
        raise InputError(
            f"The plain terms and the intercept have {len(names) + 1:,} coefficients, which takes more rows than "
            f"{values.n_rows:,}. Use fewer terms, or re() for a category with many levels."
        )
    for column, sources in dependent_columns(plain, values):
        if not sources.size:
            raise InputError(
                f"{names[column]} is the same in every row, so it is collinear with the intercept. Leave it out. "
                "In a product of categories, this means that no row has these levels together. "
                "Then put the combinations in one column, or make the product a random effect."
            )
        raise InputError(
            f"The plain terms are collinear: {names[column]} follows exactly from "
            f"{listed([names[source] for source in sources])}, so their coefficients cannot be told apart. "
            "Leave one out. For a category that is nested in another, use re()."
        )


def dependent_columns(terms: list[Plain], values: Values) -> Iterator[tuple[int, Ints]]:
    """Find each column that is a constant plus a weighted sum of earlier ones, and those, by Cholesky's method."""
    limits.check_term("The plain terms", sum(term.width for term in terms), limits.MOST_PLAIN_COLUMNS)
    covariance = _covariance(
        Terms(tuple(each for term in terms for each in term.inputs), tuple(terms)), values
    )
    scales = np.sqrt(np.maximum(covariance.diagonal(), np.finfo(float).tiny))
    correlation = covariance / scales / scales[:, None]
    lower = np.zeros_like(correlation)
    for i in range(len(lower)):
        rest = correlation[i:, i] - lower[i:, :i] @ lower[i, :i]
        if rest[0] > _LEAST_OWN_VARIANCE:
            lower[i:, i] = rest / np.sqrt(rest[0])
        else:
            kept = np.flatnonzero(lower.diagonal())
            parts = (
                solve_triangular(lower[np.ix_(kept, kept)].T, lower[i, kept]) if kept.size else np.zeros(0)
            )
            yield i, kept[np.abs(parts) > _LEAST_PART]


def _covariance(plain: Terms, values: Values) -> Floats:
    """Full columns are taken about their first row, so that a year keeps its digits and a constant is exactly 0."""
    gram, sums, anchor = np.zeros((plain.width,) * 2), np.zeros(plain.width), np.zeros(plain.width)
    if not plain.terms:
        return gram
    single = [plain.blocks[term].start for term in plain.terms if term.width == 1]
    anchor[single] = csr_array(plain.matrix(values.take(slice(1)))).toarray()[0, single]
    for part in map(values.take, row_ranges(values.n_rows)):
        matrix, ones = plain.matrix(part), np.ones(part.n_rows)
        if plain.is_sparse:
            matrix = matrix - csr_array(ones[:, None]) @ csr_array(anchor[None])
            gram += Mixed.of(matrix).gram(ones)
        else:
            matrix -= anchor
            gram += matrix.T @ matrix
        sums += ones @ matrix
    return gram - np.outer(sums, sums) / values.n_rows
