"""The `steepest` command. Nothing heavy is imported until a command runs."""

import atexit
import gc
import io
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from steepest import __version__
from steepest.cli.anomalies import anomalies
from steepest.cli.cluster import cluster
from steepest.cli.console import show, tell
from steepest.cli.demo import demo
from steepest.cli.evaluate import evaluate
from steepest.cli.inspect import inspect
from steepest.cli.predict import predict
from steepest.cli.recommend import recommend
from steepest.cli.reduce import reduce
from steepest.cli.train import train
from steepest.cli.unmix import unmix
from steepest.errors import InputError


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types_of_flags(super().get_params(ctx))


class _Commands(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types_of_flags(super().get_params(ctx))


def _without_types_of_flags(parameters: list[Any]) -> list[Any]:
    """Typer's help shows <bool> beside a flag, as if it took a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    train,
    predict,
    evaluate,
    inspect,
    cluster,
    reduce,
    anomalies,
    recommend,
    unmix,
    demo,
):
    app.command(cls=_Command)(command)


def _show_version(asked: bool) -> None:
    if asked:
        show(f"steepest {__version__}")
        raise typer.Exit


@app.callback()
def _steepest(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Learn from a table, and find out how far to trust the result. Start with: steepest demo"""


def main() -> None:
    # Importing the numerical libraries makes many objects and no garbage.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    # Unwind on a polite kill, as on Ctrl-C, so that no half-written file stays behind.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="steepest")
    except (InputError, OSError) as error:
        tell(f"Error: {error}")
        sys.exit(2)
    except MemoryError:
        tell("Error: there is not enough memory. Try fewer rows or columns.")
        sys.exit(1)
