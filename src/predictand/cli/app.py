"""The entry point. Subcommands import what they need when they run, so that --help is quick."""

import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import predictand as pt
from predictand.cli import coefficients, components, describe, eof, fits, lines, predict, selection
from predictand.cli.flags import as_flags
from predictand.cli.startup import own_process
from predictand.errors import InputError, MissingExtraError, printable

_INTERRUPTED = 130


class _Overview(TyperGroup):
    """Lists the subcommands in plain text. Importing rich would double the wait."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        for command in self.commands.values():
            command.short_help = (command.help or "").partition("\n")[0]
        self.rich_markup_mode = None
        super().format_help(ctx, formatter)


app = typer.Typer(
    cls=_Overview, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="rich"
)
app.add_typer(fits.app)
for group in (lines, selection, components, eof, predict, describe, coefficients):
    app.add_typer(group.app)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Regression and correlation that tell you whether to believe them."""
    if version:
        print(f"predictand {pt.__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main(arguments: list[str] | None = None) -> int:
    """Run the command. Bad input gives one line on stderr and the status 2."""
    if arguments is None:
        own_process()
    # A summary holds signs such as ², which a Windows code page may lack.
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    try:
        status = app(arguments, prog_name="predictand", standalone_mode=False) or 0
        if status == _INTERRUPTED and arguments is None:
            os._exit(status)  # All is cleaned up, and Python would wait for the tasks in progress.
        return status
    except (InputError, MissingExtraError) as error:
        message = as_flags(str(error))
    except typer.TyperException as error:
        message = f"{error.format_message().rstrip('.')}. See predictand --help."
    print(f"predictand: {printable(' '.join(message.split()))}", file=sys.stderr)
    return 2
