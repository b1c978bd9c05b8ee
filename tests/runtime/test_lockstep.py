import pytest

from modelsel._runtime.lockstep import Lacking, in_lockstep


def test_loops_of_unequal_length_are_answered_together_and_in_order():
    known, batches = {}, []

    def answer(question):
        if question not in known:
            raise Lacking(question)
        return known[question]

    def supply(questions):
        batches.append(questions)
        known.update({question: 2 * question for question in questions})

    sums = in_lockstep(
        lambda count: sum(answer(10 * count + step) for step in range(count)), [3, 0, 1, 2], supply
    )
    assert sums == [186, 0, 20, 82]
    assert batches == [[30, 10, 20], [31, 21], [32]]


def test_an_error_in_a_loop_is_raised():
    with pytest.raises(ZeroDivisionError):
        in_lockstep(lambda item: 1 / item, [1, 0, 2], print)
