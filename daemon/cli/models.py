"""chamberctl models"""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from chamberctl.daemon.cli.common import open_chamber, progress

app = typer.Typer(no_args_is_help=True, help="List, install and remove models.")

_REPROCESS = "It applies to new photos; `chamberctl reprocess` applies it to the stored ones."


@app.command("list")
def list_(context: typer.Context) -> None:
    """Show the models in use.

    \b
    Example:
        chamberctl models list
    """
    from chamberctl.daemon.accession.manage import describe

    with open_chamber(context) as chamber:
        for kind, origin, checksum, details in describe(chamber):
            print(f"{kind:10} {origin:10} {checksum[:16]:17} {details}".rstrip())


@app.command()
def install(
    context: typer.Context, model: Annotated[Path, typer.Argument(help="A folder that chambertrain wrote.")]
) -> None:
    """Check a model and put it to use. An accession model also classifies the stored photos.

    \b
    Example:
        chamberctl models install my-model
    """
    from chamberctl.daemon.accession import manage

    with open_chamber(context) as chamber:
        kind = manage.install(chamber, model, lambda photos: progress(photos, len(photos), "Stored photos"))
    print(
        f"Installed the {kind} model.", *([] if kind == manage.ACCESSION else [_REPROCESS]), file=sys.stderr
    )


@app.command()
def remove(
    context: typer.Context,
    kind: Annotated[Literal["accession", "segment", "leaves"], typer.Argument(help="Which model.")],
) -> None:
    """Remove the accession model and its predictions, or go back to a shipped plant model.

    \b
    Example:
        chamberctl models remove accession
    """
    from chamberctl.daemon.accession import manage

    with open_chamber(context) as chamber:
        manage.remove(chamber, kind)
    after = (
        "Nothing is predicted now." if kind == manage.ACCESSION else f"The shipped one is back. {_REPROCESS}"
    )
    print(f"Removed the {kind} model. {after}", file=sys.stderr)
