"""The observations of one or more chambers as one table, read a photo at a time."""

import hashlib
import json
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from pydantic_core import from_json

from chamberctl.daemon.export.columns import (
    IDENTITY,
    LONG,
    NOTES,
    NOVELTY,
    PREDICTED,
    SETTING,
    Column,
    trait_column,
)
from chamberctl.daemon.export.reader import Batch, Reader
from chamberctl.daemon.export.selection import Part, Selection, check_selection, selected_parts
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.trays_seen import is_unlabelled
from chamberctl.pipeline.trait_registry import TRAITS, Trait

_RESERVED = {
    *(column.name for column in (*IDENTITY, *SETTING, PREDICTED, NOVELTY, *NOTES, *LONG)),
    *(trait.name for trait in TRAITS),
    *("extra", "probabilities", "measurement_id", "fourier"),
}
"""A sheet's column with one of these names is exported as sheet_<name>."""


class Table:
    """`columns`, then `batches()`; once those are read, `warnings()`."""

    def __init__(
        self,
        chambers: Sequence[Chamber],
        selection: Selection,
        traits: Sequence[Trait] = TRAITS,
        *,
        vectors: bool = False,
    ) -> None:
        check_selection(chambers, selection)
        self.chambers, self.selection, self.traits = chambers, selection, traits
        keys = self._distinct(
            "SELECT DISTINCT key FROM sheet, json_each(extra) WHERE experiment = coalesce(?, experiment)",
            selection.experiment,
        )
        self.sheet_columns = {f"sheet_{key}" if key in _RESERVED else key: key for key in keys}
        self.classes = self._distinct(
            "SELECT key FROM (SELECT probabilities FROM predictions GROUP BY model), json_each(probabilities)"
        )
        self.vectors = self._distinct("SELECT DISTINCT name FROM vectors") if vectors else []
        self.before_traits = (
            *IDENTITY,
            *(Column(name, "From the plant sheet") for name in self.sheet_columns),
            *SETTING,
        )
        self.after_traits = (
            PREDICTED,
            NOVELTY,
            *(
                Column(f"probability_{c}", f"The model's probability of {c}", number=True)
                for c in self.classes
            ),
            *NOTES,
            *(Column(name, "A vector: numbers separated by spaces") for name in self.vectors),
        )
        self.columns = (*self.before_traits, *map(trait_column, traits), *self.after_traits)
        predicted = ["predicted_accession", "novelty", "probabilities"] if self.classes else []
        also = [*predicted, *(["measurement_id"] if self.vectors else [])]
        self._reader = Reader([trait.name for trait in traits], also)
        self._versions: Counter[str] = Counter()
        self._unassigned = 0
        self._cameras: set[str] = set()

    def _distinct(self, sql: str, *parameters: str | None) -> list[str]:
        return list(dict.fromkeys(row[0] for c in self.chambers for row in c.query(sql, parameters)))

    def parts(self) -> Iterator[Part]:
        for part in selected_parts(self.chambers, self.selection):
            self._versions[_model_version(part.photo["models"])] += 1
            self._unassigned += sum(part.count_pots(tray) for tray in part.trays if tray["tray"] is None)
            self._cameras.add(part.chamber.name)
            yield part

    def batches(self) -> Iterator[Batch]:
        return map(self.batch, self.parts())

    def rows(self, batch: Batch) -> Iterator[tuple[Any, ...]]:
        before = zip(*(batch[column.name] for column in self.before_traits), strict=True)
        after = zip(*(batch[column.name] for column in self.after_traits), strict=True)
        return (start + traits + end for start, traits, end in zip(before, batch.traits, after, strict=True))

    def batch(self, part: Part) -> Batch:
        batch = self._reader.read(part)
        columns, photo = batch.columns, part.photo
        local = datetime.fromisoformat(photo["time"]).astimezone(part.chamber.zone)
        shared = {name: photo[name] for name in ("time", "day", "source", "calibration")} | {
            "camera": part.chamber.name,
            "model_version": _model_version(photo["models"]),
            "timestamp": f"{local:%Y-%m-%d %H:%M:%S}",
        }
        columns |= {name: [value] * len(batch.traits) for name, value in shared.items()}
        extras = list(map(_sheet_values, batch["extra"]))
        for name, key in self.sheet_columns.items():
            columns[name] = [extra.get(key) for extra in extras]
        if self.classes:
            chances = from_json(f"[{','.join(text or '{}' for text in batch['probabilities'])}]")
            for name in self.classes:
                columns[f"probability_{name}"] = [chance.get(name) for chance in chances]
        else:
            columns["predicted_accession"] = columns["novelty"] = [None] * len(batch.traits)
        for name in self.vectors:
            columns[name] = [_vector(part.chamber, pot, name) for pot in batch["measurement_id"]]
        if len(self.chambers) > 1:
            ids = zip(batch["tray"], batch["plant"], strict=True)
            columns["plant"] = [self.plant_id(part.chamber, tray, plant) for tray, plant in ids]
        return batch

    def plant_id(self, chamber: Chamber, tray: str | None, plant: str | None) -> str | None:
        """Every camera has a tray-1, so among several cameras those plants carry the camera's name."""
        needs_camera = len(self.chambers) > 1 and plant and tray and is_unlabelled(tray)
        return f"{chamber.name}/{plant}" if needs_camera else plant

    def warnings(self) -> list[str]:
        """What a person should know before analysing the rows that were read."""
        found = []
        if len(self._versions) > 1:
            versions = ", ".join(f"{version} ({n} photos)" for version, n in self._versions.items())
            found.append(
                f"The rows come from different model versions: {versions}. A step in a curve may be the "
                "model's. `chamberctl reprocess` measures every photo with the present models."
            )
        if len(self._cameras) > 1 and len(self._distinct("SELECT DISTINCT model FROM predictions")) > 1:
            found.append("The cameras use different accession model versions. Install the same one in each.")
        if len(self._cameras) > 1:
            found.append("Traits in px depend on the camera. Compare cameras by the traits in mm.")
        if self._unassigned:
            found.append(
                f"{self._unassigned} rows have no tray, because its identity is in doubt. "
                "`chamberctl trays assign` settles it."
            )
        sql = "SELECT count(*) FROM frames WHERE state IN ('pending', 'failed') AND day BETWEEN ? AND ?"
        if waiting := sum(chamber.value(sql, self.selection.days) for chamber in self.chambers):
            found.append(f"{waiting} photos have not been analysed. `chamberctl reprocess` analyses them.")
        return found


@lru_cache(maxsize=4096)
def _sheet_values(extra: str | None) -> dict[str, str]:
    values: dict[str, str] = json.loads(extra or "{}")
    return values


@lru_cache
def _model_version(models: str) -> str:
    """The accession model is left out: installing one predicts every stored photo afresh."""
    checksums = {name: checksum for name, checksum in json.loads(models).items() if name != "accession"}
    return hashlib.sha256(json.dumps(checksums, sort_keys=True).encode()).hexdigest()[:8]


def _vector(chamber: Chamber, measurement_id: int, name: str) -> str | None:
    data = chamber.value(
        "SELECT data FROM vectors WHERE measurement_id = ? AND name = ?", [measurement_id, name]
    )
    return None if data is None else " ".join(f"{value:.7g}" for value in array("f", data))
