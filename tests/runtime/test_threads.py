"""The limits are set in other processes, where no test has left a thread in control of BLAS."""

import subprocess
import sys
from threading import local
from types import SimpleNamespace

import pytest

from modelsel._runtime import threads

OVERLAP = """
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
import scipy.linalg
from threadpoolctl import threadpool_info, threadpool_limits
from modelsel._runtime import threads

def counts():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

with ThreadPoolExecutor(1) as setter:
    setter.submit(threadpool_limits, 2).result()
pools, stacks = [ThreadPoolExecutor(1) for _ in "ab"], [ExitStack(), ExitStack()]
print(*counts())
for pool, stack in zip(pools, stacks):
    pool.submit(lambda: stack.enter_context(threads.one_blas_thread())).result()
print(*counts())
for leaver in map(int, sys.argv[1]):
    pools[leaver].submit(stacks[leaver].close).result()
print(*counts())
"""


@pytest.mark.parametrize("order", ["01", "10"])
def test_overlapping_limits_in_two_threads_leave_blas_as_it_was(order):
    done = subprocess.run([sys.executable, "-c", OVERLAP, order], capture_output=True, text=True)
    assert done.stdout.split() == ["2", "1", "2"], done.stderr


def test_pool_threads_set_their_own_limit_where_the_library_keeps_one_for_each_thread(monkeypatch):
    class Library(local):
        num_threads = 4

    class Limit:
        def __init__(self, limits):
            self.before, library.num_threads = library.num_threads, limits

        def __enter__(self):
            pass

        def __exit__(self, *_):
            library.num_threads = self.before

    library = Library()
    monkeypatch.setattr(
        threads, "_controller", lambda: SimpleNamespace(lib_controllers=[library], limit=Limit)
    )
    assert threads.map_on_threads(lambda _: library.num_threads, range(6)) == [1] * 6
    assert list(threads.map_on_workers(lambda: library.num_threads, [()] * 6, 6)) == [1] * 6
    assert library.num_threads == 4


@pytest.mark.parametrize("has_affinity", [True, False])
@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, 6),
        ({"VECLIB_MAXIMUM_THREADS": "3", "OMP_NUM_THREADS": "4"}, 3),
        ({"OMP_NUM_THREADS": "2,1"}, 2),
        ({"OMP_NUM_THREADS": "64"}, 6),
        ({"OMP_NUM_THREADS": "0", "MKL_NUM_THREADS": "many"}, 6),
    ],
)
def test_the_cores_are_the_machines_where_no_blas_is_seen(monkeypatch, has_affinity, variables, expected):
    machine = SimpleNamespace(environ=variables, cpu_count=lambda: 8 if has_affinity else 6)
    if has_affinity:
        machine.sched_getaffinity = lambda _: set(range(6))
    monkeypatch.setattr(threads, "os", machine)
    monkeypatch.setattr(threads, "_controller", lambda: SimpleNamespace(lib_controllers=[]))
    assert threads.cores() == expected
    assert threads.map_on_threads(lambda _: threads.cores(), range(6)) == [1] * 6


def test_a_blas_that_is_loaded_after_the_first_call_is_limited_too():
    program = """
from threadpoolctl import threadpool_info, threadpool_limits
from modelsel._runtime import threads
threads.cores()
import scipy.linalg
with threadpool_limits(2), threads.one_core():
    print(*{each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"})
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["1"], done.stderr
