"""`nodecast update`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import nodecast as nc
from nodecast.cli.fitting import read_for
from nodecast.cli.options import File, check_outputs, say, with_reading
from nodecast.errors import listed


@with_reading
def update(
    file: File,
    reading: dict[str, Any],
    saved: Annotated[Path, Option("--from", help="The saved model.")],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write. It may be the one of --from.")],
) -> None:
    """Let a saved model learn from a table's new and revised rows, and from added or dropped nodes."""
    check_outputs([file], [output])
    old = nc.load(saved)
    new = old.update(read_for(old, file, reading))
    new.save(output)
    say(_news(old, new))


def _news(old: "nc.Model", new: "nc.Model") -> str:
    assert new.experience is not None
    before, now = (set(model.schema.nodes or ()) for model in (old, new))
    sentences = [f"The model has now learnt from {new.experience.rows:,} rows."]
    for word, names in (("Added", now - before), ("Dropped", before - now)):
        if names:
            sentences.append(f"{word} {listed(sorted(names))}.")
    return " ".join(sentences)
