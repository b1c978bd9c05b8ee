"""Rows on a local Dask cluster of two workers, against a bare `X.T @ X` and against dask-ml.

Name the parts to run: squared, estimator, logistic, traffic, peer. With no name, all but `peer` run,
since that part needs the package dask-ml.
"""

import argparse
import resource
import time
from contextlib import contextmanager
from functools import partial

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from scipy.special import expit
from timing import seconds

import modelsel as ms

COLUMNS, CHUNK_ROWS = 40, 250_000
LOOPBACK = "127.0.0.1"


def load_modules():
    """So that no import is timed."""
    ms.AdaptiveRegressor()


@contextmanager
def two_workers(memory):
    addresses = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), f"{LOOPBACK}:0")
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": memory, "host": LOOPBACK}
    with LocalCluster(**options, **addresses) as cluster, Client(cluster) as client:
        client.run(load_modules)
        load_modules()
        yield client


class Passes:
    """A scheduler that counts the computations which it hands to the cluster."""

    def __init__(self, client):
        self.count, self._client = 0, client

    def __call__(self, *arguments, **options):
        self.count += 1
        return self._client.get(*arguments, **options)


def table(n_rows, seed, correlation=0.0):
    """X is drawn anew in each pass, unless it is persisted. Half of its columns matter."""
    rng = da.random.default_rng(seed)
    X = rng.standard_normal((n_rows, COLUMNS), chunks=(CHUNK_ROWS, COLUMNS))
    if correlation:
        X = X + np.sqrt(correlation / (1 - correlation)) * rng.standard_normal((n_rows, 1), chunks=CHUNK_ROWS)
    slopes = np.random.default_rng(0).normal(size=COLUMNS) * (np.arange(COLUMNS) % 2) / 3
    return X, X @ slopes, slopes, rng


def tuned(X, y, loss="squared"):
    return ms.select(ms.Problem(X, y, regularizer=ms.WeightDecay("input"), loss=loss), "auto")


def against_a_product(name, slopes_of, draws):
    with two_workers("1.5GB") as client:
        for seed in range(draws):
            X, signal, slopes, rng = table(50_000_000, seed)
            y = signal + rng.standard_normal(len(X), chunks=CHUNK_ROWS)
            bare = seconds((X.T @ X).compute)
            with dask.config.set(scheduler=(passes := Passes(client))):
                began = time.perf_counter()
                miss = np.abs(slopes_of(X, y) - slopes).max()
                ours = time.perf_counter() - began
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            print(
                f"{name}, draw {seed}: {ours:.1f} s in {passes.count} passes, X.T @ X {bare:.1f} s, ratio "
                f"{ours / bare:.2f}; client {peak:.2f} GB; largest error of a slope {miss:.1e}",
                flush=True,
            )


def squared():
    against_a_product("Problem", lambda X, y: tuned(X, y).weights[:-1], draws=3)


def estimator():
    against_a_product("AdaptiveRegressor", lambda X, y: ms.AdaptiveRegressor(ms.Linear()).fit(X, y).coef_, 1)


def classes(n_rows, seed, correlation):
    X, signal, _, rng = table(n_rows, seed, correlation)
    return X, (rng.random(n_rows, chunks=CHUNK_ROWS) < signal.map_blocks(expit)).astype(float)


def against_dask_ml(X, y, ours, log_loss):
    """Each of dask-ml's fits has four fifths of the chunks."""
    from dask_ml.linear_model import LogisticRegression

    times, losses = [], []
    for fold in range(5):
        kept = np.flatnonzero(np.arange(X.numblocks[0]) % 5 != fold)
        peer = LogisticRegression(solver="lbfgs")
        times.append(seconds(partial(peer.fit, X.blocks[kept], y.blocks[kept])))
        losses.append(log_loss(np.append(peer.coef_, peer.intercept_)))
    print(
        f"  dask-ml: five fits {sum(times):.1f} s, ratio {ours / sum(times):.2f}, "
        f"log loss {np.mean(losses):.7f}",
        flush=True,
    )


def logistic(n_rows=10_000_000, correlations=(0.0, 0.5, 0.9), with_peer=False):
    """The rows are kept in the workers' memory."""
    for seed, correlation in enumerate(correlations):
        with two_workers("5GB") as client:
            X, y = dask.persist(*classes(n_rows, seed, correlation))
            wait([X, y])
            new, labels = dask.compute(*classes(500_000, 100 + seed, correlation))

            def log_loss(weights, new=new, labels=labels):
                return np.logaddexp(0, (1 - 2 * labels) * (new @ weights[:-1] + weights[-1])).mean()

            with dask.config.set(scheduler=(passes := Passes(client))):
                began = time.perf_counter()
                weights = tuned(X, y, "logistic").weights
                ours = time.perf_counter() - began
            print(
                f"correlation {correlation}: {ours:.1f} s in {passes.count} passes, "
                f"log loss {log_loss(weights):.7f}",
                flush=True,
            )
            if with_peer:
                against_dask_ml(X, y, ours, log_loss)


def traffic():
    """The passes of each step, and the bytes that the workers then send to each other."""
    with two_workers("4GB") as client, dask.config.set(scheduler=(passes := Passes(client))):
        X, y = client.persist(classes(2_000_000, 0, 0.5))
        wait([X, y])

        def measured(name, work):
            before = passes.count, sent(client)
            answer = work()
            count, size = passes.count - before[0], sent(client) - before[1]
            print(f"{name}: {count} passes, {size / 1e3:,.0f} kB between the workers", flush=True)
            return answer

        def steps(loss):
            options = {"regularizer": ms.WeightDecay("input"), "loss": loss}
            problem = measured(f"{loss}, Problem", lambda: ms.Problem(X, y, **options))
            first = measured("  first evaluation", lambda: problem.evaluate(problem.default_kappa))
            measured("  next, with gradient", lambda: problem.evaluate(2 * first.kappa, start=first).gradient)
            measured("  a whole search", lambda: ms.select(problem, "auto"))

        steps("squared")
        steps("logistic")


def sent(client):
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (squared, estimator, logistic, traffic)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--peer-rows", type=int, default=5 * CHUNK_ROWS, help="the rows of the part peer")
    arguments = parser.parse_args()
    parts["peer"] = partial(logistic, arguments.peer_rows, correlations=(0.0,), with_peer=True)
    for name in arguments.parts:
        parts[name]()
