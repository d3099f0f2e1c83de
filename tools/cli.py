"""The chambertrain command."""

import typer

from chamberctl.daemon.cli.running import run_app

app = typer.Typer(help="Train and score chamberctl's models.", no_args_is_help=True, rich_markup_mode=None)


def main() -> None:
    run_app(app)
