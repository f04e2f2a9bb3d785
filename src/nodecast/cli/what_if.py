"""The text of the what-if flags."""

from typing import Any

import nodecast as nc
from nodecast.cli.options import Texts, pairs
from nodecast.errors import NodecastError, require_known

TIMED = "NAME=VALUE[@START[..END]]"


def parse_timed(flag: str, texts: Texts, panel: "nc.Panel") -> dict[Any, tuple[Any, ...]]:
    """A name is a node, a covariate, or `NODE:VARIABLE`."""
    result = {}
    for name, text in pairs(flag, texts).items():
        number, _, span = text.partition("@")
        try:
            value = float(number)
        except ValueError:
            raise NodecastError(f"{flag} {name}={text}: {number!r} is not a number. Write {TIMED}.") from None
        node, _, variable = name.rpartition(":")
        place = (node, variable) if node in panel.nodes and variable in panel.variables else name
        if place == name:
            require_known(
                "covariate" if flag == "--set" else "node", name, panel.variables if flag == "--set" else panel.nodes
            )
        result[place] = (value, *(time or None for time in span.split("..")))
    return result


def parse_link(text: str, panel: "nc.Panel") -> tuple[str, str]:
    """Names may hold colons themselves."""
    for position, character in enumerate(text):
        if character == ":" and text[:position] in panel.nodes and text[position + 1 :] in panel.nodes:
            return text[:position], text[position + 1 :]
    raise NodecastError(
        f"--cut {text!r} does not name two nodes. Write SOURCE:TARGET, such as {panel.nodes[0]}:{panel.nodes[-1]}."
    )
