"""The `nodecast` command. Nothing heavy is imported until a command runs, so help and argument errors come at once."""

from __future__ import annotations

import os
import signal
import sys
import warnings

import typer

from nodecast import __version__
from nodecast.cli import demo, modelling, research
from nodecast.cli.options import CACHE, say
from nodecast.errors import NodecastError, NodecastWarning

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    modelling.forecast,
    modelling.fit,
    modelling.backtest,
    modelling.network,
    research.simulate,
    research.reproduce,
    demo.demo,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _about(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Forecast networked systems from their time series alone, with no graph and no equations."""
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    # A second run finds its programs compiled. The library leaves this choice to its caller.
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(CACHE / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("once", NodecastWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"Note: {message}")
        try:
            app(prog_name="nodecast")
        except (NodecastError, OSError, MemoryError) as error:
            say(f"Error: {' '.join(str(error).split()) or 'Out of memory. Use less data.'}")
            sys.exit(1)
