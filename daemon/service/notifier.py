"""Pass alerts to the user's command, for people who run no dashboard."""

import logging
from datetime import datetime, timedelta

from chamberctl.daemon.alerts.book import Alert
from chamberctl.daemon.children import Child, ChildFailed
from chamberctl.daemon.store.chamber import Chamber

log = logging.getLogger(__name__)

DEADLINE_S = 120
RETRY = timedelta(minutes=10)


def start_alert_command(chamber: Chamber, texts: list[str]) -> Child:
    """Alerts quote labels and sheets, so they go on standard input only, each on one line."""
    lines = [" ".join(text.split()) for text in texts]
    raised = sum(line.startswith("Alert: ") for line in lines)
    subject = f"Chamber {chamber.name}: {raised} new, {len(lines) - raised} cleared"
    return Child(
        chamber.config.alerts.command,
        DEADLINE_S,
        "".join(f"{line}\n" for line in lines).encode(),
        cwd=chamber.folder,
        env={"CHAMBER_NAME": chamber.name, "CHAMBER_SUBJECT": subject},
    )


class Notifier:
    """Everything that waits goes in one run of the command, and waits until a run succeeds."""

    def __init__(self, chamber: Chamber) -> None:
        self._chamber = chamber
        self._running: tuple[Child, int, Alert | None] | None = None
        self._sent_id = 0
        self._sent_unstored: Alert | None = None
        self._failed_at: datetime | None = None
        self.alerts: list[Alert] = []

    def step(self, now: datetime, unstored: Alert | None = None) -> bool:
        """`unstored` is an alert that the store could not take. Returns whether the command is running."""
        if self._chamber.config.alerts.command:
            try:
                if self._running:
                    self._collect(*self._running)
                elif not self._failed_at or abs(now - self._failed_at) >= RETRY:
                    self._start(unstored)
            except (ChildFailed, OSError) as error:
                self.stop()
                self._failed_at = now
                message = f"alerts.command failed: {error}."
                log.error("%s", message)
                self.alerts = [Alert("alert-command", "alert_command", message, "Try it by hand.")]
        return self._running is not None

    def forget_sent(self) -> None:
        if self._chamber.value("SELECT 1 FROM notices WHERE id <= ?", [self._sent_id]):
            with self._chamber.transaction():
                self._chamber.connection.execute("DELETE FROM notices WHERE id <= ?", [self._sent_id])

    def stop(self) -> None:
        if self._running:
            self._running[0].kill()
        self._running = None

    def _start(self, unstored: Alert | None) -> None:
        notices = self._chamber.rows("SELECT id, text FROM notices WHERE id > ? ORDER BY id", [self._sent_id])
        texts = [text for _, text in notices]
        if unstored and not self._sent_unstored:
            texts.append(f"Alert: {unstored.text}")
        elif self._sent_unstored and not unstored:
            texts.append(f"Cleared: {self._sent_unstored.message}")
        if texts:
            last_id = notices[-1]["id"] if notices else self._sent_id
            self._running = start_alert_command(self._chamber, texts), last_id, unstored

    def _collect(self, child: Child, last_id: int, unstored: Alert | None) -> None:
        if child.finished():
            self._running, self._failed_at, self.alerts = None, None, []
            self._sent_id, self._sent_unstored = last_id, unstored
