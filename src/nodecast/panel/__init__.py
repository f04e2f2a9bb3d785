"""The Panel, and the ways to make one."""

from nodecast.panel.core import Panel, require_panel
from nodecast.panel.reading import FutureLike, as_future, read

__all__ = ["FutureLike", "Panel", "as_future", "read", "require_panel"]
