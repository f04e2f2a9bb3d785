"""What all pictures share. Figures are made without pyplot, so no global state or window is involved."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nodecast.files import PathLike, replacing

INK, MUTED, BLUE, RED, ORANGE = "#22272e", "#8b949e", "#1f6feb", "#cf3f3f", "#d9822b"


class Picture(Figure):
    """A Figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return png(self)


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()


def grid(count: int, columns: int, size: tuple[float, float], **options: Any) -> tuple[Picture, list[Any]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Picture(figsize=(size[0] * columns, size[1] * rows + 0.3), layout="constrained")
    axes = np.ravel(figure.subplots(rows, columns, **options)).tolist()
    for spare in axes[count:]:
        spare.remove()
    for axis in axes[:count]:
        axis.spines[["top", "right"]].set_visible(False)
        axis.tick_params(labelsize=8)
    return figure, axes[:count]


def plain(name: object, most: int = 28) -> str:
    """A user's name as a label: not too long, and with no dollar signs that Matplotlib would typeset."""
    text = str(name)
    return (text if len(text) <= most else text[: most - 1] + "…").replace("$", r"\$")


def save(figure: Figure, path: PathLike) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(png(figure))
