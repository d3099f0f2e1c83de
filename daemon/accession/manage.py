"""Install, list and remove a chamber's models. Only data is read from them: JSON and ONNX graphs."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import get_args

from chamberctl.daemon.accession.checks import check_runs, check_suits
from chamberctl.daemon.accession.installed import FACT, MODELS, accession_folder
from chamberctl.daemon.accession.vectors import fill_vectors
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.folders import replacing_folder
from chamberctl.daemon.store.linking import relink
from chamberctl.models import plant_nets
from chamberctl.models.accession import AccessionManifest
from chamberctl.models.errors import ChamberError
from chamberctl.models.manifest import CARD, MANIFEST, Manifest
from chamberctl.pipeline.accession import AccessionFeatures

ACCESSION = "accession"
PLANT_KINDS: tuple[plant_nets.Kind, ...] = get_args(plant_nets.Kind)
MAX_BYTES = 2_000_000_000
"""The most that one ONNX file can hold. AlexNet takes 230 MB."""

Progress = Callable[[list[int]], Iterable[int]]


def install(chamber: Chamber, source: Path, progress: Progress = iter) -> str:
    """Returns the model's kind. If anything fails, the model in use stays."""
    if not source.is_dir():
        raise ChamberError(f"{source} is not a folder. Name the folder that chambertrain wrote.")
    if any(path.is_file() and path.stat().st_size > MAX_BYTES for path in source.iterdir()):
        raise ChamberError(f"{source} holds a file of over {MAX_BYTES // 10**9} GB, which no model does.")
    manifest = Manifest.read(source)
    if manifest.kind == ACCESSION:
        _install_accession(chamber, source, progress)
    else:
        plant_nets.load(source)
        _copy(source, chamber.folder / MODELS / manifest.kind)
    return manifest.kind


def remove(chamber: Chamber, kind: str) -> None:
    if kind == ACCESSION and accession_folder(chamber):
        _switch(chamber, None)
    elif kind in PLANT_KINDS and (chamber.folder / MODELS / kind).is_dir():
        # Moved aside first, so that no analysis finds half a model.
        with tempfile.TemporaryDirectory(prefix=".", dir=chamber.folder / MODELS) as aside:
            (chamber.folder / MODELS / kind).rename(Path(aside, kind))
    else:
        raise ChamberError(f"No {kind} model is installed. `chamberctl models list` shows those in use.")


def describe(chamber: Chamber) -> Iterator[tuple[str, str, str, str]]:
    """Kind, origin, checksum and details of each model in use."""
    for kind in PLANT_KINDS:
        folder = plant_nets.model_folder(kind, chamber.folder / MODELS)
        origin = "installed" if folder == chamber.folder / MODELS / kind else "shipped"
        yield kind, origin, plant_nets.PlantManifest.read(folder).checksum, ""
    if (installed := accession_folder(chamber)) is None:
        yield ACCESSION, "none", "", "nothing is predicted"
        return
    manifest = AccessionManifest.read(installed)
    scores = "".join(f"; {name.replace('_', ' ')} {value:g}" for name, value in manifest.scores.items())
    yield (
        ACCESSION,
        "installed",
        manifest.checksum,
        f"{manifest.target}: {', '.join(manifest.classes)}{scores}",
    )


def _copy(source: Path, target: Path) -> None:
    with replacing_folder(target) as copy:
        for name in {MANIFEST, CARD, *Manifest.read(source).files}:
            if (source / name).is_file():
                shutil.copyfile(source / name, copy / name)
        Manifest.read(copy)


def _install_accession(chamber: Chamber, source: Path, progress: Progress) -> None:
    """Features are stored photo by photo, so an interrupted install goes on where it stopped."""
    check_runs(source)
    model = AccessionFeatures(source)
    check_suits(chamber, model.manifest)
    current = chamber.rows("SELECT analysis_id FROM frames WHERE analysis_id IS NOT NULL ORDER BY time")
    for analysis_id in progress([row["analysis_id"] for row in current]):
        fill_vectors(chamber, analysis_id, model)
    name = f"{ACCESSION}-{model.checksum[:16]}"
    _copy(source, chamber.folder / MODELS / name)
    _switch(chamber, name)


def _switch(chamber: Chamber, name: str | None) -> None:
    with chamber.transaction():
        chamber.set_fact(FACT, name or "")
        relink(chamber, None)
    for folder in (chamber.folder / MODELS).glob(f"{ACCESSION}-*"):
        if folder.name != name:
            shutil.rmtree(folder)
