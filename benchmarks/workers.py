"""A comparison of about a minute, on one worker and on two."""

from functools import partial

from problems import grouped_ridge
from timing import seconds

import modelsel as ms


def main():
    data = grouped_ridge(600, 400, 20)
    problems = ms.resample(ms.Problem(data.X, data.y, regularizer=ms.WeightDecay(data.labels)), repeats=110)
    strategies = {name: name for name in ("conjugate-gradient", "lbfgs")}
    one, two = (seconds(partial(ms.compare, problems, strategies, n_jobs=n_jobs)) for n_jobs in (1, 2))
    print(f"{one:.1f} s on one worker and {two:.1f} s on two, with their start: {one / two:.2f} times faster")


if __name__ == "__main__":
    main()
