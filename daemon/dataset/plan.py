"""Choose a dataset's rows, scale and splits from the tables, before any photo is read."""

import json
import logging
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import mode

from chamberctl.daemon.dataset.request import Request
from chamberctl.daemon.dataset.splits import SPLITS, deal
from chamberctl.daemon.export.selection import Selection, check_selection, selected_parts
from chamberctl.daemon.store.calibrations import stored_rig
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.models.errors import ChamberError
from chamberctl.pipeline.flags import FLAGS

log = logging.getLogger(__name__)

PITCH_RANGE_PX = (32, 4096)
"""A smaller pot shows no leaves; a larger one is only a blown-up picture."""

_ROWS = """
    SELECT o.*, json_extract(l.track, '$[0]') AS since
    FROM observations o JOIN links l ON l.measurement_id = o.measurement_id
    WHERE o.tray_sighting_id = ? AND o.holds = 'plant' ORDER BY o.cell
"""


@dataclass(frozen=True)
class Shot:
    """The chosen trays of one photo."""

    analysis_id: int
    sightings: tuple[int, ...]
    pitch_px: float
    pitch_mm: float | None


@dataclass(frozen=True)
class Plan:
    shots: list[Shot]
    splits: dict[str, str]
    """By plant."""
    strata: dict[str, str]
    pictures: Counter[str]
    """By plant."""
    sheet_columns: list[str]
    left_out: Counter[str]
    """Pictures, by reason."""
    mm_per_px: float | None
    pitch_px: float
    """The scale where there are no millimetres."""
    simulated: bool


def chosen_rows(
    chamber: Chamber, shot: Shot, request: Request, left_out: Counter[str]
) -> Iterator[sqlite3.Row]:
    for sighting in shot.sightings:
        for row in chamber.rows(_ROWS, [sighting]):
            if request.accessions and row["accession"] not in request.accessions:
                continue
            reasons = {
                "in no experiment, or in an unassigned tray": row["plant"] is None,
                "marked excluded": row["excluded"],
                "without an accession": request.layout == "paper" and row["accession"] is None,
                **{f"flagged {flag}": flag in row["flags"].split() for flag in request.skipped_flags},
            }
            if reason := next((reason for reason, applies in reasons.items() if applies), None):
                left_out[reason] += 1
            else:
                yield row


def make_plan(chamber: Chamber, selection: Selection, request: Request) -> Plan:
    check_selection([chamber], selection)
    _check_names(chamber, request)
    shots, simulated, strata, groups = [], False, {}, {}
    pictures: Counter[str] = Counter()
    left_out: Counter[str] = Counter()
    columns: dict[str, None] = {}
    for part in selected_parts([chamber], selection):
        analysis_id = part.photo["analysis_id"]
        shot = Shot(
            analysis_id,
            tuple(tray["tray_sighting_id"] for tray in part.trays),
            chamber.value("SELECT pitch_px FROM analyses WHERE id = ?", [analysis_id]),
            stored_rig(chamber, part.photo["calibration"]).pitch_mm,
        )
        rows = list(chosen_rows(chamber, shot, request, left_out))
        shots += [shot] * bool(rows)
        simulated |= part.photo["source"] == "simulator"
        for row in rows:
            sheet, plant = json.loads(row["extra"] or "{}"), row["plant"]
            columns |= dict.fromkeys(sheet)
            pictures[plant] += 1
            strata[plant] = (sheet | {"accession": row["accession"]}).get(request.stratify) or ""
            groups[plant] = plant if request.split_by == "plant" else f"{row['experiment']}/{row['tray']}"
    if not shots:
        why = "".join(f" {count} are {reason}." for reason, count in left_out.items())
        raise ChamberError(f"No picture of a plant is left to export.{why} Widen the filters, or add photos.")
    splits = _splits(groups, strata, request)
    return Plan(shots, splits, strata, pictures, list(columns), left_out, *_scale(shots, request), simulated)


def _check_names(chamber: Chamber, request: Request) -> None:
    accessions = {name for (name,) in chamber.query("SELECT DISTINCT accession FROM sheet") if name}
    columns = {
        "accession",
        *(key for (key,) in chamber.query("SELECT DISTINCT key FROM sheet, json_each(extra)")),
    }
    for what, wanted, known in (
        ("accession", request.accessions, accessions),
        ("flag", request.skipped_flags, FLAGS.keys()),
        ("sheet column", [request.stratify], columns),
    ):
        for name in wanted:
            if name not in known:
                choices = ", ".join(sorted(known)) or "none until `chamberctl plants import`"
                raise ChamberError(f"There is no {what} {name!r}. Choose from: {choices}.")


def _splits(groups: dict[str, str], strata: dict[str, str], request: Request) -> dict[str, str]:
    members = defaultdict(list)
    for plant, group in groups.items():
        members[group].append(strata[plant])
    parts = deal(members, request.shares, request.seed)
    for part, share in enumerate(request.shares):
        if share and part not in parts.values():
            log.warning("There are too few %ss for a %s split.", request.split_by, SPLITS[part])
    return {plant: SPLITS[parts[group]] for plant, group in groups.items()}


def _scale(shots: list[Shot], request: Request) -> tuple[float | None, float]:
    scales = [shot.pitch_mm / shot.pitch_px for shot in shots if shot.pitch_mm]
    usual_pitch = mode(shot.pitch_px for shot in shots)
    if len(scales) < len(shots):
        if request.mm_per_px:
            raise ChamberError(
                "Some photos have no scale in millimetres. Calibrate with the pot pitch and reprocess."
            )
        return None, usual_pitch
    mm_per_px = request.mm_per_px or mode(scales)
    pitch_px = usual_pitch * mode(scales) / mm_per_px
    if not PITCH_RANGE_PX[0] <= pitch_px <= PITCH_RANGE_PX[1]:
        raise ChamberError(
            f"At {mm_per_px:g} mm a pixel a pot would be {pitch_px:.0f} pixels wide. "
            f"The camera's own scale is {mode(scales):.3g}."
        )
    return mm_per_px, pitch_px
