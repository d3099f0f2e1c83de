"""Fill a chamber's tables directly, for exact values and big inputs without any vision."""

import json
import math
import random
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import simplejpeg

from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.files import write_durably
from chamberctl.daemon.store.masks import pack_masks
from chamberctl.daemon.store.times import stamp
from chamberctl.pipeline.trait_registry import TRAITS

START = datetime(2026, 3, 1, 12, tzinfo=UTC)
LABELS = ("GC1-T01-X7", "GC1-T02-X7")
CELLS = [f"{column}{row}" for row in range(1, 6) for column in "ABCD"]
POTS = [cell for cell in CELLS if cell != "D1"]
PITCH = 100

_MEASURED = [trait for trait in TRAITS if not trait.linked]
_LINKED = [trait for trait in TRAITS if trait.linked]
_DIGITS = random.Random(0)
_FILLER = {t.name: 7 if t.integer else round(_DIGITS.uniform(1, 9), 5) for t in TRAITS}


def stored_chamber(folder, name="gc1", zone="UTC"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "chamber.toml").write_text(f'name = "{name}"\n[schedule]\ntimezone = "{zone}"\n')
    chamber = Chamber(folder, create=True)
    chamber.connection.executescript(
        "PRAGMA synchronous = OFF; INSERT INTO calibrations VALUES (1, '', '', 'none')"
    )
    return chamber


def healthy(tray, cell, day, **changes):
    """A plant that grows by about 15% a day, measured to about 2%."""
    vigour = random.Random(f"{tray}{cell}").gauss(1, 0.05)
    noise = random.Random(f"{tray}{cell}{day}").gauss(1, 0.02)
    area = round(300 * noise * math.exp(0.15 * vigour * 25 * math.tanh(day / 25)))
    return {
        **_FILLER,
        "area_px": area,
        "area_mm2": area / 4,
        "leaf_count": 4 + int(day) // 3,
        "plant_count": 1,
        "senescent_fraction": 0.01 * noise,
        "purple_fraction": 0.02 * noise,
        **changes,
    }


def add_sheet(
    chamber, trays=LABELS, accession=lambda tray, cell: f"Line-{cell[0]}", experiment="default", **extra
):
    rows = [
        (experiment, tray, cell, accession(tray, cell), json.dumps(extra)) for tray in trays for cell in POTS
    ]
    with chamber.transaction():
        sql = "INSERT INTO sheet (experiment, tray, cell, accession, extra) VALUES (?, ?, ?, ?, ?)"
        chamber.connection.executemany(sql, rows)


def add_event(chamber, tray, cell, day, kind, reason=None):
    event = {"experiment": "default", "tray": tray, "cell": cell, "kind": kind, "reason": reason}
    chamber.insert("events", event | {"day": date_of(day)})


def date_of(day):
    return (START + timedelta(day)).date().isoformat()


def add_frame(chamber, day, source="ingest", **columns):
    time = START + timedelta(day)
    name = f"{chamber.name}-{stamp(time)}"
    local = time.astimezone(chamber.zone).date().isoformat()
    frame = {"sha256": name, "time": stamp(time), "day": local, "path": name, "source": source}
    return chamber.insert("frames", frame | columns)


def add_black_photo(chamber, day):
    add_frame(chamber, day, state="rejected", reason="The photo is black: the lights were off.")


def add_photo(
    chamber,
    day,
    pot=healthy,
    trays=LABELS,
    *,
    source="ingest",
    experiment="default",
    tray_flags="",
    pictures=False,
    **analysis,
):
    """Store a photo taken `day` days after START. `pot` gives a pot's traits, or what else it holds.

    A tray is a label, a number for an unlabelled tray, or None for one in doubt.
    """
    with chamber.transaction():
        frame = add_frame(chamber, day, source, state="analysed")
        record = {
            "frame_id": frame,
            "created_at": "",
            "software": "0",
            "calibration": 1,
            "settings": "{}",
            "models": "{}",
            "flags": "",
            "brightness": 90.0,
            "sharpness": 0.3,
            "pitch_px": PITCH,
            "delta_e_before": 14.0,
            "delta_e_after": 3.0,
            "preview_scale": 1.0,
            "preview": f"previews/{frame}.jpg",
            "masks": f"masks/{frame}.zip",
            **analysis,
        }
        analysis_id = chamber.insert("analyses", record)
        chamber.connection.execute("UPDATE frames SET analysis_id = ? WHERE id = ?", [analysis_id, frame])
        plants = {}
        for position, tray in enumerate(trays, start=1):
            link = {"time": stamp(START + timedelta(day)), "experiment": experiment, "flags": tray_flags}
            sighting = _add_tray(chamber, analysis_id, position, tray, link)
            for place, cell in enumerate(CELLS):
                content = "label" if cell == "D1" else pot(tray, cell, day)
                centre = _centre(position, place)
                leaves = _leaves(content) if pictures and isinstance(content, dict) else None
                corner = [round(value) - (0 if leaves is None else len(leaves) // 2) for value in centre]
                _add_pot(chamber, sighting, place, content, centre, corner)
                if leaves is not None:
                    plants[position, place] = leaves, corner
    if pictures:
        write_durably(chamber.folder / record["masks"], pack_masks({k: v[0] for k, v in plants.items()}))
        write_durably(chamber.folder / record["preview"], _preview(len(trays), plants.values()))
    return frame


def _centre(position, place):
    down, across = divmod(position - 1, 4)
    return PITCH * (1 + 4.3 * across + place % 4), PITCH * (1 + 5.3 * down + place // 4)


def _add_tray(chamber, analysis_id, position, tray, link):
    label, tray_id = tray if isinstance(tray, str) else None, tray
    if label:
        known = chamber.value("SELECT id FROM trays WHERE first_label = ?", [label])
        tray_id = known or chamber.insert(
            "trays", {"first_seen": "", "first_label": label, "labelled_at": ""}
        )
    elif tray:
        chamber.connection.execute("INSERT OR IGNORE INTO trays (id, first_seen) VALUES (?, '')", [tray])
    centres = np.reshape([_centre(position, place) for place in range(len(CELLS))], (5, 4, 2)).tolist()
    sighting = {"analysis_id": analysis_id, "position": position, "label": label, "label_cell": "[0, 3]"}
    sighting |= {"centres": json.dumps(centres), "flags": "", "fingerprint": b""}
    sighting_id = chamber.insert("tray_sightings", sighting)
    doubt = None if tray else "It looks like two of the known trays."
    link |= {"tray_sighting_id": sighting_id, "tray_id": tray_id, "label": label, "turns": 0, "doubt": doubt}
    chamber.insert("tray_links", link)
    return sighting_id


_INSERT_POT = (
    "INSERT INTO measurements (tray_sighting_id, place, holds, flags, x, y, plane_x, plane_y, "
    f"mask_x, mask_y, {', '.join(t.name for t in _MEASURED)}) "
    f"VALUES ({', '.join('?' * (10 + len(_MEASURED)))})"
)
_INSERT_LINK = (
    f"INSERT INTO links (measurement_id, tray_sighting_id, cell, flags, "
    f"{', '.join(t.name for t in _LINKED)}) VALUES (?, ?, ?, '', {', '.join('?' * len(_LINKED))})"
)


def _add_pot(chamber, sighting, place, content, centre, corner):
    holds, traits = ("plant", content) if isinstance(content, dict) else (content, {})
    start = [sighting, place, holds, traits.get("flags", ""), *centre, *centre, *corner]
    row = chamber.connection.execute(_INSERT_POT, start + [traits.get(t.name) for t in _MEASURED]).lastrowid
    chamber.connection.execute(
        _INSERT_LINK, [row, sighting, CELLS[place], *(traits.get(t.name) for t in _LINKED)]
    )
    if chances := traits.get("probabilities"):
        best = {"model": "m", "predicted_accession": max(chances, key=chances.get), "novelty": 0.1}
        chamber.insert("predictions", best | {"measurement_id": row, "probabilities": json.dumps(chances)})


def _leaves(traits):
    radius = max(4, round(math.sqrt(traits["area_px"]) / 2))
    leaves = np.zeros((2 * radius + 1,) * 2, np.uint8)
    for leaf in range(traits["leaf_count"] or 1):
        reach, angle = radius * 0.93**leaf, 137.5 * leaf
        x, y = (radius + 0.55 * reach * f(math.radians(angle)) for f in (math.cos, math.sin))
        cv2.ellipse(leaves, ((x, y), (0.9 * reach, 0.45 * reach), angle), leaf + 1, -1)
    return leaves


def _preview(trays, plants):
    size = round(PITCH * (0.7 + 5.3 * math.ceil(trays / 4 or 1))), round(PITCH * (0.7 + 4.3 * min(trays, 4)))
    grain = np.random.default_rng(0).integers(30, 70, (size[0] // 2, size[1] // 2, 1), np.uint8)
    image = cv2.resize(grain.repeat(3, axis=2), size[::-1])
    for leaves, (x, y) in plants:
        window = image[y : y + len(leaves), x : x + len(leaves)]
        window[leaves > 0] = (70, 130, 50) + 3 * leaves[leaves > 0, None]
    return simplejpeg.encode_jpeg(image)
