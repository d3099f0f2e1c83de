"""What the top of the report asks a person to look at."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from chamberctl.daemon.alerts.book import Alert, active_alerts
from chamberctl.daemon.alerts.plants import alert_id
from chamberctl.daemon.export.table import Table
from chamberctl.daemon.report.series import PlantSeries
from chamberctl.daemon.store.chamber import Chamber

SHOWN_DAYS = 5


@dataclass(frozen=True)
class Item:
    alert: Alert
    camera: str
    day: str
    plant: str | None


def alerts_by_kind(chambers: Sequence[Chamber], plants: Sequence[PlantSeries]) -> dict[str, list[Item]]:
    """Trouble with the whole chamber comes before trouble with single plants."""
    groups: dict[str, list[Item]] = defaultdict(list)
    for chamber in chambers:
        own = [plant for plant in plants if plant.sheet["camera"] == chamber.name]
        for alert in active_alerts(chamber):
            # The last plant of a pot is the one that an alert is about.
            about = (p.id for p in reversed(own) if alert.id == alert_id(alert.kind, p.tray, p.cell))
            day = datetime.fromisoformat(alert.since).astimezone(chamber.zone).date().isoformat()
            groups[alert.kind].append(Item(alert, chamber.name, day, next(about, None)))
    return dict(sorted(groups.items(), key=lambda group: (group[1][0].plant is not None, group[0])))


def notes(table: Table, plants: Sequence[PlantSeries]) -> Iterator[str]:
    """Gaps in the data, which raise no alert now and matter when it is analysed."""
    yield from table.warnings()
    for chamber in table.chambers:
        where = f" by {chamber.name}" if len(table.chambers) > 1 else ""
        lost = chamber.rows(
            "SELECT day, max(reason) AS reason FROM frames WHERE day BETWEEN ? AND ? GROUP BY day "
            "HAVING count(analysis_id) = 0 AND count(reason) > 0 ORDER BY day DESC",
            table.selection.days,
        )
        for row in lost[:SHOWN_DAYS]:
            yield f"No usable photo was taken{where} on {row['day']}. {row['reason']}"
        if len(lost) > SHOWN_DAYS:
            yield f"No usable photo was taken{where} on {len(lost) - SHOWN_DAYS} earlier days."
        sql = "SELECT count(*) FROM slots WHERE state = 'missed' AND substr(time, 1, 10) BETWEEN ? AND ?"
        if missed := chamber.value(sql, table.selection.days):
            yield f"Scheduled photos missed{where}: {missed}."
    if unnamed := sum(plant.holds == "plant" and not plant.sheet["accession"] for plant in plants):
        yield (
            f"Plants without an accession: {unnamed}. Fill in the sheet from "
            "`chamberctl plants template plants.xlsx` and run `chamberctl plants import plants.xlsx`."
        )
