"""The `nodecast` command. Nothing heavy is imported until a command runs, so help and argument errors come at once."""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
import sys
import warnings

import typer

from nodecast import __version__
from nodecast.cli import backtest, cache, demo, fitting, forecast, laws, network, research, submit, update, watch
from nodecast.cli.options import say
from nodecast.errors import NodecastError, NodecastWarning
from nodecast.resources import core_count

# BLAS and XLA size their own pools by these. Left alone, they count cores that a container or a job may not use.
THREAD_COUNTS = ("OMP_NUM_THREADS", "PJRT_NPROC")
# Imports make a million objects that live to the end, and by default Python would search them for cycles all the while.
OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    forecast.forecast,
    submit.submit,
    fitting.fit,
    update.update,
    backtest.backtest,
    network.network,
    laws.equations,
    laws.equilibria,
    laws.keystones,
    watch.fill,
    watch.anomalies,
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
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # nor need they be searched at the end
    cache.keep_compiled_programs()
    for variable in THREAD_COUNTS:
        os.environ.setdefault(variable, str(core_count()))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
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
        finally:
            if "jax" in sys.modules:  # nothing else adds to the cache
                cache.trim()
