"""Running the jobs of a comparison where joblib's settings say."""

from collections.abc import Iterable
from typing import Any

from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel


def in_parallel(calls: Iterable[Any], n_jobs: int | None) -> Iterable[Any]:
    """Give the answers in order. The workers get the caller's settings of scikit-learn."""
    # The multiprocessing backend gives its answers only all at once, so a progress bar moves only at the end.
    return_as = "generator" if get_active_backend()[0].supports_return_generator else "list"
    answers: Iterable[Any] = Parallel(n_jobs, return_as=return_as)(calls)
    return answers
