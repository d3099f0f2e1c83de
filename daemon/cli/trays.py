"""experiment and trays."""

from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from chamberctl.daemon.cli import values
from chamberctl.daemon.cli.common import open_chamber

if TYPE_CHECKING:
    from chamberctl.daemon.store.chamber import Chamber

experiment = typer.Typer(help="Keep one sowing apart from the next.", no_args_is_help=True)
trays = typer.Typer(help="See which tray is where, and settle doubts.", no_args_is_help=True)


def _day_option(help_text: str) -> object:
    return typer.Option("--date", parser=values.day, metavar="DAY", help=help_text)


@experiment.command()
def start(
    context: typer.Context,
    name: str,
    day: Annotated[date | None, _day_option("The day of sowing. Default: today.")] = None,
    tray: Annotated[list[str] | None, typer.Option(help="Only this tray; repeat for more.")] = None,
    new: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="As --tray, for one the camera is yet to see.")
    ] = None,
) -> None:
    """Begin an experiment. For a staggered sowing, run it again with the same name and the further trays.

    \b
    Example:
        chamberctl experiment start drought --date 2027-01-04
    """
    from chamberctl.daemon.corrections import start_experiment

    with open_chamber(context) as chamber:
        day = day or _today(chamber)
        start_experiment(chamber, name, day, tray or [], new or [])
        has_sheet = chamber.row("SELECT 1 FROM sheet WHERE experiment = ?", [name.strip()])
    print(
        f"{name} runs from {day}." + ("" if has_sheet else " `chamberctl plants import` says who is in it.")
    )


@experiment.command()
def end(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="Needed when several are running.")] = None,
    day: Annotated[date | None, _day_option("Its last day. Default: today.")] = None,
) -> None:
    """End an experiment. Photos go on, and raise no alerts about its trays.

    \b
    Example:
        chamberctl experiment end drought --date 2027-02-15
    """
    from chamberctl.daemon.corrections import end_experiment

    with open_chamber(context) as chamber:
        day = day or _today(chamber)
        print(f"{end_experiment(chamber, name, day)} ends on {day}.")


@experiment.command("list")
def list_experiments(context: typer.Context) -> None:
    """Show each experiment's sowings and end.

    \b
    Example:
        chamberctl experiment list
    """
    with open_chamber(context) as chamber:
        for name, ended, day, tray in chamber.query(
            "SELECT name, ended_on, day, tray FROM experiments LEFT JOIN sowings ON experiment = name "
            "ORDER BY day, name, tray"
        ):
            print(
                f"{name}: {tray or 'all trays'}, from {day or 'the start'}"
                + (f" to {ended}" if ended else "")
            )


@trays.command("list")
def list_trays(
    context: typer.Context, day: Annotated[date | None, _day_option("Default: the latest photo's.")] = None
) -> None:
    """Show which tray stands at each position, counted left to right and then down.

    \b
    Example:
        chamberctl trays list
    """
    with open_chamber(context) as chamber:
        frame = chamber.row(
            "SELECT id, time FROM frames WHERE state = 'analysed' AND day <= ? ORDER BY time DESC",
            [str(day or date.max)],
        )
        if frame is None:
            print("No photo has been analysed yet.")
            return
        print(f"In the photo of {frame['time']}:")
        for row in chamber.query(
            "SELECT * FROM tray_observations WHERE frame_id = ? ORDER BY position", [frame[0]]
        ):
            turned = f", turned by {90 * row['turns']} degrees" if row["turns"] else ""
            print(
                f"{row['position']}: "
                + (f"{row['tray']}{turned}" if row["tray"] else f"unassigned. {row['doubt']}")
            )


@trays.command()
def assign(
    context: typer.Context,
    position: Annotated[int, typer.Argument(min=1, max=10_000, help="As in the alert and in `trays list`.")],
    tray: Annotated[str, typer.Argument(help="Its label, a part of it such as T05, or tray-3.")],
    day: Annotated[date, _day_option("The day from which this holds.")],
    turned: Annotated[
        bool, typer.Option("--turned", help="Its A1 is at the bottom right of the photo.")
    ] = False,
    quarters: Annotated[
        int,
        typer.Option(min=0, max=3, help="For a square tray: quarter turns clockwise from A1 at top left."),
    ] = 0,
    new: Annotated[bool, typer.Option("--new", help="It has not been here before; TRAY names it.")] = False,
) -> None:
    """Say which tray stands at a position, and which way round. Its rows from that day on are relinked.

    \b
    Example:
        chamberctl trays assign 2 T02 --date 2027-01-12
    """
    from chamberctl.daemon.corrections import assign_tray

    if turned and quarters:
        raise typer.BadParameter("Give either --turned or --quarters.")
    with open_chamber(context) as chamber:
        name = assign_tray(chamber, position, tray, day, 2 if turned else quarters, new=new)
    print(f"Position {position} on {day} is {name}.")


def _today(chamber: "Chamber") -> date:
    from chamberctl.daemon.store.times import now

    return now().astimezone(chamber.zone).date()
