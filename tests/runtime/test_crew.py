import threading
import time

import pytest

from modelsel._runtime import deadline, threads


def test_nested_calls_use_all_cores_and_keep_their_order():
    together = threading.Barrier(3)

    def outer(count):
        return threads.map_on_threads(lambda number: (together.wait(10), number)[1], range(count))

    with threads.own_threads(3):
        assert threads.map_on_threads(outer, [0, 3]) == [[], [0, 1, 2]]


def test_no_more_calls_run_than_there_are_cores():
    running, seen = set(), []

    def work(number):
        running.add(number)
        time.sleep(0.01)
        seen.append(len(running))
        running.remove(number)

    with threads.own_threads(2):
        threads.map_on_threads(work, range(12))
    assert max(seen) == 2


def test_an_interrupt_stops_the_other_threads():
    together, stopped = threading.Barrier(2), threading.Event()

    def work(_):
        together.wait(10)
        if threading.current_thread() is caller:
            raise KeyboardInterrupt
        while not deadline.is_out_of_time():
            time.sleep(0.001)
        stopped.set()

    caller = threading.current_thread()
    with pytest.raises(KeyboardInterrupt), threads.own_threads(2):
        threads.map_on_threads(work, range(2))
    assert stopped.wait(10)
    assert not deadline.is_out_of_time()


def test_spare_work_runs_on_an_idle_core_and_ends_with_the_crew():
    before, ran = threading.active_count(), threading.Event()
    with threads.own_threads(2):
        threads.in_spare_time(lambda: ran.set() or True)
        assert ran.wait(10)
    assert threading.active_count() <= before
