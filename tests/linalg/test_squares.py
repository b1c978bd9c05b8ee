import copy

import numpy as np

from modelsel._linalg.squares import Squares


def test_memory_is_used_again_only_when_no_view_of_it_is_left():
    squares = Squares(200, 2)
    first = squares.copy(np.eye(200))
    address, view = first.ctypes.data, first.T[3:].diagonal(3)
    del first
    others = [squares.copy(np.zeros((200, 200))) for _ in range(3)]
    assert view.all()
    assert len({address, *(each.ctypes.data for each in others)}) == 4
    del view
    assert squares.empty().ctypes.data == address


def test_a_copy_shares_no_memory_with_its_original():
    squares = Squares(200, 2)
    assert not np.shares_memory(copy.copy(squares).empty(), squares.empty())
