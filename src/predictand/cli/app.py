"""The subcommands. Each imports what it needs when it runs, so that --help is quick."""

import re
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import predictand as pt
from predictand.cli.options import Reading, Sampling, Writing, with_shared_options
from predictand.errors import InputError, MissingExtraError, listing, require
from predictand.report.summary import printable

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="rich")

Files = Annotated[list[Path], Argument(help="CSV, NetCDF or year-by-month files.")]


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, Option("--version", help="Print the version.")] = False,
) -> None:
    """Regression and correlation that tell you whether to believe them."""
    if version:
        print(f"predictand {pt.__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


@app.command()
@with_shared_options
def regress(
    formula: Annotated[str, Argument(help='Such as "strength ~ water + ph".')],
    files: Files,
    *,
    intercept: Annotated[bool, Option(help="Whether to fit an intercept.")] = True,
    lag: Annotated[int, Option(help="Time steps by which the predictors lead.")] = 0,
    sampling: Sampling,
    reading: Reading,
    writing: Writing,
) -> None:
    """Fit a formula by least squares, on a table or in every cell of a field."""
    from predictand.cli.streams import deliver, load

    inputs = load(files, reading, writing)
    deliver(
        pt.regress(formula, inputs, intercept=intercept, lag=lag, **sampling.keywords()), writing
    )


@app.command()
@with_shared_options
def trend(
    files: Files,
    *,
    var: Annotated[list[str] | None, Option(help="A variable to fit. By default, all.")] = None,
    time: Annotated[str | None, Option(help="The variable that holds the time.")] = None,
    per: Annotated[str, Option(help="century, decade, year, month, day, hour, ...")] = "year",
    seasonal: Annotated[
        bool | None, Option(help="Whether to fit the seasonal cycle. By default, if there is one.")
    ] = None,
    sampling: Sampling,
    reading: Reading,
    writing: Writing,
) -> None:
    """Fit a straight line in time."""
    from predictand.cli.streams import deliver, load
    from predictand.inputs.sources import Chosen

    inputs = Chosen(load(files, reading, writing), var)
    cycle: Literal["auto"] | bool = "auto" if seasonal is None else seasonal
    deliver(pt.trend(inputs, time, per=per, seasonal=cycle, **sampling.keywords()), writing)


@app.command()
@with_shared_options
def correlate(
    words: Annotated[
        list[str],
        Argument(
            metavar="[A B] FILES...",
            help="Two variables, then the files. Files that hold just two need no names.",
        ),
    ],
    *,
    var: Annotated[list[str] | None, Option(help="Another way to name A and B.")] = None,
    sampling: Sampling,
    reading: Reading,
    writing: Writing,
) -> None:
    """Correlate two series, a series with a field, or two fields cell by cell."""
    from predictand.cli.streams import deliver, load
    from predictand.inputs.sources import Chosen, Reader

    if not var and len(words) > 2 and not any(Path(word).is_file() for word in words[:2]):
        var, words = words[:2], words[2:]
    inputs = load([Path(word) for word in words], reading, writing)
    others = sampling.weights, sampling.groups
    names = var or [name for name in Reader().open(inputs, "").measured if name not in others]
    if len(names) != 2:
        raise InputError(f"Name two variables before the files, from {listing(names)}.")
    a, b = (Chosen(inputs, [name]) for name in names)
    deliver(pt.correlate(a, b, **sampling.keywords()), writing)


@app.command()
def demo(
    plot: Annotated[Path, Option(help="Where to draw the map.")] = Path("predictand-demo.png"),
) -> None:
    """Map how sea surface temperature follows the Southern Oscillation, on real data."""
    from predictand.cli.streams import note

    folder = Path(require("iris_sample_data", "demo").path)
    note("Met Office OSTIA sea surface temperature, on the Darwin pressure index from NCAR.")
    regress(
        formula="surface_temperature ~ SOI_Darwin",
        files=[folder / "ostia_monthly.nc", folder / "SOI_Darwin.nc"],
        anomalies=True,
        plot=plot,
    )


def main(arguments: list[str] | None = None) -> int:
    """Run the command. Bad input gives one line on stderr and the status 2."""
    for stream in (sys.stdout, sys.stderr):
        # A summary holds signs such as ², which a Windows code page may lack.
        getattr(stream, "reconfigure", lambda errors: None)(errors="backslashreplace")
    try:
        return app(arguments, prog_name="predictand", standalone_mode=False) or 0
    except (InputError, MissingExtraError) as error:
        message = _as_flags(str(error))
    except typer.TyperException as error:
        message = f"{error.format_message()} See predictand --help."
    print(f"predictand: {printable(' '.join(message.split()))}", file=sys.stderr)
    return 2


def _as_flags(message: str) -> str:
    """Messages name options as Python keywords. Spell them as the command does."""
    message = message.replace("dayfirst=False", "--monthfirst")
    names = "|".join(
        [
            *Sampling.__annotations__,
            *Reading.__annotations__,
            "per",
            "time",
            "lags?",
            "intercept",
            "seasonal",
        ]
    )
    message = re.sub(rf"\b({names})=False", r"--no-\1", message)
    message = re.sub(rf"\b({names})=(?:True|(?=[ .,]|$))", r"--\1", message)
    return re.sub(rf"\b({names})=", r"--\1 ", message)
