"""The term `strata`, which gives each group of rows a baseline hazard of its own."""

import attrs
import numpy as np

from modelsel._design.columns.column import Input
from modelsel._design.terms.kinds import Block, Term
from modelsel._design.terms.random import Grouping
from modelsel._design.terms.values import Values


@attrs.frozen(eq=False, slots=False)
class Strata(Term):
    """It adds nothing to the outputs, so only survival curves need its columns."""

    text: str
    group: Grouping

    saved_as = "strata"
    width = 0

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self.group.categories

    @property
    def optional_inputs(self) -> tuple[Input, ...]:
        return self.group.categories

    def block(self, values: Values) -> Block:
        return Block(np.empty((values.n_rows, 0)))
