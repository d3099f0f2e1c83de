"""The active alerts. Each is announced once when it is raised and once when it clears."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import datetime

from chamberctl.daemon.publish import outbox
from chamberctl.daemon.publish.topics import encode, topic
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.times import stamp

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Alert:
    id: str
    """Any text, unique in the chamber, and the same for as long as the trouble lasts."""
    kind: str
    message: str
    remedy: str
    since: str = field(default="", compare=False)
    """Filled in by the book."""

    @property
    def text(self) -> str:
        return f"{self.message} {self.remedy}".strip()


def active_alerts(chamber: Chamber, group: str | None = None) -> list[Alert]:
    """Oldest first."""
    sql = "SELECT id, kind, message, remedy, since FROM alerts WHERE owner = coalesce(?, owner)"
    return [Alert(*row) for row in chamber.query(f"{sql} ORDER BY since, id", [group])]


def set_alerts(chamber: Chamber, group: str, alerts: Iterable[Alert], now: datetime) -> None:
    """Make these the group's whole active set. One that goes on keeps `since` and takes new wording."""
    wanted = {alert.id: alert for alert in alerts}
    if wanted == {alert.id: alert for alert in active_alerts(chamber, group)}:
        return
    with chamber.transaction():
        execute = chamber.connection.execute
        active = {alert.id: alert for alert in active_alerts(chamber, group)}
        execute("DELETE FROM alerts WHERE owner = ?", [group])
        for alert in wanted.values():
            since = active[alert.id].since if alert.id in active else stamp(now)
            row = [alert.id, group, alert.kind, alert.message, alert.remedy, since]
            execute("INSERT OR REPLACE INTO alerts VALUES (?, ?, ?, ?, ?, ?)", row)
        news = [(logging.INFO, f"Cleared: {a.message}") for a in active.values() if a.id not in wanted]
        news += [(logging.WARNING, f"Alert: {a.text}") for a in wanted.values() if a.id not in active]
        for _, text in news if chamber.config.alerts.command else ():
            execute("INSERT INTO notices (text) VALUES (?)", [text])
        queue_alerts(chamber)
    for level, text in news:  # Only now, or a full disk would repeat them at every try.
        log.log(level, "%s", text)


def queue_alerts(chamber: Chamber) -> None:
    """Bring the retained alert topics into line with the book. Call it in a transaction."""
    if not chamber.config.mqtt.host:
        return
    messages = dict(alert_message(chamber.name, alert) for alert in active_alerts(chamber))
    for over in sorted(outbox.retained_under(chamber, "alert").keys() - messages):
        outbox.clear(chamber, over)
    for name, payload in messages.items():
        outbox.retain(chamber, name, payload)


def alert_message(chamber_name: str, alert: Alert) -> tuple[str, bytes]:
    return topic(chamber_name, "alert", alert.id), encode({"chamber": chamber_name, **asdict(alert)})
