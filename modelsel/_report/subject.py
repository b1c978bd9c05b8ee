"""An assessment, with what its words and its page work out from the final model."""

from functools import cached_property

import attrs
import pandas as pd

from modelsel._assessing.assessment import Assessment
from modelsel._report.disclosure import Disclosure
from modelsel._report.outside import shuffled_relevance


class Subject(Assessment):
    @classmethod
    def of(cls, assessment: Assessment) -> "Subject":
        return cls(**attrs.asdict(assessment, recurse=False))

    @cached_property
    def disclosure(self) -> Disclosure:
        return Disclosure(self.reader, self.distinct)

    @cached_property
    def relevance(self) -> pd.Series:
        """Each column's share, in the table's order."""
        if self.fitted:
            return pd.Series(self.fitted.relevance, self.fitted.labels)
        # On its own rows, a model also responds to what it has only memorized.
        return shuffled_relevance(self.tested, self.test)

    @property
    def ranked(self) -> pd.Series:
        """The relevance of the inputs, from the highest."""
        return (
            self.fitted.ranked()
            if self.fitted
            else self.relevance.sort_values(ascending=False, kind="stable")
        )

    @property
    def harmful_rows(self) -> dict[int, float]:
        """By the number of a row, the share by which the validation error would fall without it."""
        found = self.fitted.harmful_rows if self.fitted else {}
        return {int(self.data.y.index[position]): gain for position, gain in found.items()}

    @property
    def notes(self) -> list[str]:
        """What there is to say of the final model."""
        return self.fitted.notes if self.fitted else [f"model: {' '.join(repr(self.estimator).split())}"]
