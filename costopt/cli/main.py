"""The commands. Each one's work is in a module that is imported only when it runs."""

import gc
import inspect
import signal
import sys
import warnings
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Annotated

import typer

from costopt import __version__
from costopt.cli import commands
from costopt.errors import CostoptError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


_COMMANDS = {
    "searching:search": commands.Search,
    "adapting:from_scores": commands.FromScores,
    "runs:status": commands.Status,
    "runs:select": commands.Select,
    "scoring:predict": commands.Predict,
    "scoring:evaluate": commands.Evaluate,
    "scoring:check": commands.Check,
    "adapting:recalibrate": commands.Recalibrate,
    "adapting:describe": commands.Describe,
    "runs:report": commands.Report,
    "studies:compare": commands.Compare,
    "studies:stability": commands.Stability,
}


def _imported(action: str) -> Callable[[object], None]:
    # Compiled libraries report Ctrl-C as a failed import, so here it just ends the process.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Imports make no garbage, and looking for it takes a fifth of their time.
    gc.disable()
    try:
        return resolve_name(f"costopt.cli.{action}")
    finally:
        gc.freeze()
        gc.enable()
        signal.signal(signal.SIGINT, handler)


def _register(action: str, given: type) -> None:
    def run(**arguments: object) -> None:
        parsed = given(**arguments)
        _imported(action)(parsed)

    # A command's own options come first in its help, then each group's.
    groups = [name for group in given.__mro__ for name in inspect.get_annotations(group)]
    options = inspect.signature(given).parameters
    run.__signature__ = inspect.Signature([options[name] for name in groups])  # type: ignore[attr-defined]
    app.command(action.partition(":")[2].replace("_", "-"), help=given.__doc__)(run)


for action, given in _COMMANDS.items():
    _register(action, given)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"costopt {__version__}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Cost-sensitive model search for rare events."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *place, **line: f"Warning: {message}\n"
    try:
        app(prog_name="costopt")
    except (CostoptError, OSError) as error:
        from costopt.files.output import printable

        print(f"Error: {printable(getattr(error, 'with_flags', str(error)))}", file=sys.stderr)
        sys.exit(2)
