"""Dask's collections as delayed pieces in which every row of X stays beside its y."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from modelsel._data.chunks.chunks import FROM_ONE_FRAME
from modelsel._interfaces.errors import InputError

# Dask's other shuffles put the rows in the order in which they happen to arrive.
_REPEATABLE = {"dataframe.shuffle.method": "tasks"}
_SHUFFLE = re.compile(r"(?:taskshuffle|simpleshuffle|diskshuffle|shuffle-barrier)-\w+")


def is_dask_frame(values: object) -> bool:
    """Tell whether `values` is a Dask data frame or series."""
    return hasattr(type(values), "__dask_graph__") and hasattr(values, "divisions")


def pieces_of(collections: Mapping[str, Any]) -> dict[str, list[Any]]:
    """List each collection's delayed chunks. All are cut at the same rows as the one named X."""
    import dask

    with dask.config.set(_REPEATABLE):
        shuffles = {name: _shuffles_in(each) for name, each in collections.items()}
        for name in (name for name in collections if shuffles[name] != shuffles["X"]):
            raise InputError(
                f"X and {name} come from different shuffles, as in merge or set_index, so their rows may be in "
                f"different orders. {FROM_ONE_FRAME}"
            )
        if not all(map(is_dask_frame, collections.values())):
            return {name: _delayed(each) for name, each in collections.items()}
        # Pruning columns may turn one shuffle into two, which is safe only if both give the same order.
        may_prune = not any(name.startswith(("disk", "shuffle")) for name in shuffles["X"])
        bundles = _bundles(collections.values(), may_prune)
    return {name: [each[position] for each in bundles] for position, name in enumerate(collections)}


def _bundles(frames: Iterable[Any], may_prune: bool) -> list[Any]:
    """Give a delayed tuple of the frames' rows for each partition, all from one graph."""
    from dask.dataframe import map_partitions

    frames = list(frames)
    joint = map_partitions(
        _as_tuple,
        *frames,
        meta=(None, object),
        enforce_metadata=False,
        align_dataframes=False,
        transform_divisions=False,
    )
    # This reads only the columns that are used. `optimize` would also merge partitions, and so renumber them.
    pruned = joint.simplify() if may_prune else joint
    is_cut_alike = all(each.npartitions == frames[0].npartitions for each in pruned.expr.dependencies())
    return _delayed(pruned if is_cut_alike else joint)


def _as_tuple(*partitions: Any) -> tuple[Any, ...]:
    return partitions


def _delayed(collection: Any) -> list[Any]:
    """List the delayed chunks. Optimized apart, X and y would repeat shared work, and might be cut differently."""
    pieces = collection.to_delayed(optimize_graph=False)
    return pieces if isinstance(pieces, list) else pieces.ravel().tolist()


def _shuffles_in(collection: Any) -> set[str]:
    names = {str(key[0] if isinstance(key, tuple) else key) for key in collection.__dask_graph__()}
    return set(filter(_SHUFFLE.fullmatch, names))
