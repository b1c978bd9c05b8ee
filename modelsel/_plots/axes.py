"""What all pictures share. Importing this needs matplotlib."""

from modelsel._interfaces.errors import InputError, ModelselError

try:
    from matplotlib import pyplot, ticker
    from matplotlib.axes import Axes
except ModuleNotFoundError as error:
    raise ModelselError("Plots need matplotlib. Install modelsel with its extra: modelsel[plot].") from error

__all__ = ["Axes", "as_axes", "label", "panels", "ticker"]

_LONGEST_LABEL = 32


def as_axes(ax: Axes | None, height: float = 4.0) -> Axes:
    if ax is None:
        ax = pyplot.subplots(figsize=(7, height), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    elif not isinstance(ax, Axes):
        raise InputError(f"ax must be matplotlib axes, not {ax!r}.")
    return ax


def panels(count: int) -> list[Axes]:
    """Make a figure with so many axes, in rows of up to three."""
    width = min(count, 3 - (count == 4))
    height = -(-count // width)
    figure = pyplot.figure(figsize=(1 + 3.6 * width, 3.4 * height), layout="constrained")
    every = [figure.add_subplot(height, width, 1 + at) for at in range(count)]
    for ax in every:
        ax.spines[["top", "right"]].set_visible(False)
    return every


def label(name: object) -> str:
    """Shorten a name for a label, and escape dollar signs, between which matplotlib would read a formula."""
    text = " ".join(str(name).split())
    return (text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…").replace("$", r"\$")
