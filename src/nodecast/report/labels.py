"""What a page calls the nodes and their quantities, where the data has only codes or no name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import pandas as pd

from nodecast.errors import NodecastError, listed, require_known, warn
from nodecast.panel import Panel
from nodecast.report.wording import quantity as usual_quantity


@dataclass(frozen=True)
class Labels:
    nodes: Mapping[str, str] = field(default_factory=dict)  # those that go by another name
    quantities: Mapping[str, str] = field(default_factory=dict)  # by target

    @classmethod
    def of(cls, history: Panel, node_names: Mapping[str, str], quantity: str | None) -> Self:
        targets = history.roles.targets
        quantities = {name: usual_quantity(history.roles, name) for name in targets}
        if quantity and len(targets) > 1:
            warn(f"The report names its quantities by the variables {listed(targets)}, and not {quantity!r}.")
        elif quantity:
            quantities = {targets[0]: quantity}
        labels = cls({str(node): str(name) for node, name in node_names.items()}, quantities)
        for node in labels.nodes:
            require_known("node", node, history.nodes)
        if twice := [name for name, count in Counter(map(labels.node, history.nodes)).items() if count > 1]:
            raise NodecastError(f"Several nodes would be called {listed(twice)}. Give each a name of its own.")
        return labels

    def node(self, name: str) -> str:
        return self.nodes.get(name, name)

    def on(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(node=table["node"].map(self.node))
