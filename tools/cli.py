"""The chambertrain command."""

import typer

from chamberctl.daemon.cli.running import run_app
from chamberctl.tools import accession_commands, plant_commands, speed_commands
from chamberctl.tools.benchmark.identity import benchmark_identity
from chamberctl.tools.benchmark.soak import soak
from chamberctl.tools.evaluate.cells import evaluate_cells
from chamberctl.tools.evaluate.colour import evaluate_colour
from chamberctl.tools.evaluate.trays import evaluate_trays

app = typer.Typer(help="Train and score chamberctl's models.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(plant_commands.app)
app.add_typer(accession_commands.app)
app.add_typer(speed_commands.app)
app.command()(evaluate_colour)
app.command()(evaluate_trays)
app.command()(evaluate_cells)
app.command()(benchmark_identity)
app.command()(soak)


def main() -> None:
    run_app(app)
