"""The trays that a camera has seen, by the names that people use."""

import re
from dataclasses import dataclass

from chamberctl.daemon.store.chamber import Chamber


def unlabelled_name(tray_id: int) -> str:
    return f"tray-{tray_id}"


def is_unlabelled(name: str) -> bool:
    return re.fullmatch(r"tray-\d+", name) is not None


@dataclass(frozen=True)
class TraySeen:
    id: int
    name: str
    experiment: str | None
    tray_sighting_id: int | None
    """Its latest sighting in that experiment; None for a tray known only from the calibration photo."""
    was_unlabelled: bool
    """Whether it has ever gone by tray-<id>."""


def trays_seen(chamber: Chamber, experiment: str | None = None) -> list[TraySeen]:
    """Each tray as last seen, at all or in one experiment. Before the first photo, the calibration's."""
    rows = chamber.query(
        """
        SELECT t.id, coalesce(k.label, t.first_label, 'tray-' || t.id), k.experiment, k.tray_sighting_id,
            t.first_label IS NULL OR t.labelled_at > t.first_seen
        FROM trays t
        LEFT JOIN tray_links k ON k.tray_sighting_id = (
            SELECT tray_sighting_id FROM tray_links
            WHERE tray_id = t.id AND experiment IS coalesce(?, experiment) ORDER BY time DESC
        )
        WHERE k.tray_id IS NOT NULL OR NOT EXISTS (SELECT 1 FROM tray_links)
        ORDER BY 2
        """,
        [experiment],
    )
    return [TraySeen(*row) for row in rows]
