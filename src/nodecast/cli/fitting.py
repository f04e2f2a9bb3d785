"""`nodecast fit`, and how every command comes by its model: it fits one, or opens a saved one."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import nodecast as nc
from nodecast.cli.cache import CHECKPOINTS
from nodecast.cli.options import (
    File,
    FitSeed,
    GraphFile,
    Horizon,
    Metric,
    ModelName,
    RelatedFiles,
    Settings,
    Text,
    Texts,
    Window,
    check_outputs,
    say,
    settings,
    with_reading,
)
from nodecast.errors import NodecastError

COVARIATE_ROLES = ("past", "known", "static")
# Where no forecast is asked for, the fit is for this many steps, or for this share of the history if that is less.
USUAL_HORIZON, HORIZON_SHARE = 10, 0.25


@dataclass(frozen=True)
class FitFlags:
    """The flags that only a fit reads, each named as its flag. None is one that was left out."""

    model: Text = None
    window: int | None = None
    metric: Text = None
    seed: int | None = None
    option: Texts = None
    related: list[Path] | None = None
    graph: Path | None = None

    def fit(self, panel: "nc.Panel", horizon: int, reading: dict[str, Any]) -> "nc.Model":
        from nodecast.pipeline.fitting import check_settings, checked_history
        from nodecast.pipeline.graph import checked_graph

        chosen = (horizon, self.window, self.model or "auto", self.metric or "mae", self.seed or 0)
        # What can be refused is refused first, so that an error is the only line.
        check_settings(*chosen, settings(self.option))
        checked_history(panel, horizon, self.window)
        related = read_related(self.related, reading)
        graph = checked_graph(self.graph, panel, [self.model or "auto"])
        state(panel)
        fitted = nc.fit(panel, *chosen, related=related, graph=graph, checkpoint=CHECKPOINTS, **settings(self.option))
        say(fitted.describe())
        return fitted

    def refuse(self, **others: object) -> None:
        """With a saved model, these and the `others` would be ignored."""
        if given := [name for name, value in (asdict(self) | others).items() if value not in (None, [])]:
            raise _already_settled(given)


@with_reading
def fit(
    file: File,
    reading: dict[str, Any],
    horizon: Horizon,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    model: ModelName = None,
    window: Window = None,
    metric: Metric = None,
    seed: FitSeed = None,
    option: Settings = None,
    related: RelatedFiles = None,
    graph: GraphFile = None,
) -> None:
    """Fit a model and save it. An interrupted fit goes on when you run it again."""
    check_outputs([file, graph, *(related or [])], [output])
    flags = FitFlags(model, window, metric, seed, option, related, graph)
    flags.fit(nc.read(file, **reading), horizon, reading).save(output)


def usual_horizon(panel: "nc.Panel") -> int:
    return max(1, min(USUAL_HORIZON, int(HORIZON_SHARE * panel.lengths.max())))


def read_for(model: "nc.Model", file: Path, reading: dict[str, Any]) -> "nc.Panel":
    """The table, whose variables take the saved model's roles. A reading flag may repeat those, but not change them."""
    own = model.schema.roles
    covariates = {role: names for role in COVARIATE_ROLES if (names := own.columns(role))}
    changed = [role for role in COVARIATE_ROLES if set(reading.get(role, ())) - set(own.columns(role))]
    if "targets" in reading and set(reading["targets"]) != set(own.targets):
        changed.append("target")
    if reading.get("same_nodes") is False and model.schema.nodes is not None:
        changed.append("different-nodes")
    if changed:
        raise _already_settled(changed)
    # A target that happens not to vary in this table must not be left out.
    targets = {"targets": own.targets} if len(own.order) > 1 else {}
    options: dict[str, Any] = reading | covariates | targets | {"categorical": tuple(own.categories)}
    panel = nc.read(file, **options)
    kinds = {name: kind for name, kind in panel.roles.kinds.items() if name in own.targets}
    if "kinds" in reading and any(kind != own.kinds.get(name) for name, kind in kinds.items()):
        raise _already_settled(["kind"])
    state(panel)
    return panel


def read_related(files: list[Path] | None, reading: dict[str, Any]) -> list["nc.Panel"]:
    """They are spelt as the main table is."""
    from nodecast.readers.options import SPELLING_OPTIONS

    spelling = {name: value for name, value in reading.items() if name in SPELLING_OPTIONS}
    return [_read_history(file, spelling) for file in files or []]


def _read_history(file: Path, spelling: dict[str, Any]) -> "nc.Panel":
    try:
        return nc.read(file, **spelling)
    except NodecastError as error:
        with suppress(NodecastError):  # its nodes need no names, so a first row of numbers can be data
            return nc.read(file, header=False, **spelling)
        raise NodecastError(
            f"{error} Flags that name columns reach only the main table, though: save a related one with a column of "
            "dates and one for each node, or read it in Python."
        ) from None


def state(panel: "nc.Panel") -> None:
    say(f"Read {panel.describe()}")


def _already_settled(names: list[str]) -> NodecastError:
    flags = ", ".join(f"--{name}" for name in names)
    return NodecastError(
        f"The saved model is already fitted, so it would ignore {flags}. Leave that out, or fit again without --from."
    )
