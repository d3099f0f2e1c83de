"""Empty the outbox in order. A message leaves it only when the broker has accepted it."""

import sqlite3
from contextlib import suppress

from chamberctl.daemon.alerts.book import Alert
from chamberctl.daemon.publish.link import Link, Message
from chamberctl.daemon.store.chamber import Chamber


class Delivery:
    """For the holder of the outbox lock."""

    def __init__(self, chamber: Chamber) -> None:
        self._chamber = chamber
        self._position = 0
        self._accepted: set[int] = set()
        """Not yet deleted, because the disk is full or the database locked."""
        self.denied: dict[str, str] = {}
        """Reasons by topic. Later messages on such a topic wait too; other topics go on."""

    def rewind(self) -> None:
        """Start again from the oldest message."""
        self._position, self.denied = 0, {}

    def send_batch(self, link: Link) -> bool:
        """Returns whether there may be more."""
        rows = self._chamber.rows(
            "SELECT * FROM outbox WHERE id > ? ORDER BY id LIMIT ?", [self._position, link.window]
        )
        batch: dict[str, sqlite3.Row] = {}
        position = self._position
        for row in rows:
            if row["topic"] in batch:
                break  # It must not overtake the one before it, should that be denied.
            if row["topic"] not in self.denied and row["id"] not in self._accepted:
                batch[row["topic"]] = row
            position = row["id"]
        denials = link.send(
            [Message(name, row["payload"], bool(row["retain"])) for name, row in batch.items()]
        )
        for (name, row), denial in zip(batch.items(), denials, strict=True):
            if denial:
                self.denied[name] = denial
            else:
                self._accepted.add(row["id"])
        self._position = position
        if self._accepted:
            with suppress(sqlite3.OperationalError):
                self._delete_accepted()
        return bool(rows)

    def _delete_accepted(self) -> None:
        with self._chamber.transaction():
            self._chamber.connection.executemany("DELETE FROM outbox WHERE id = ?", zip(self._accepted))
        self._accepted.clear()

    def send_now(self, link: Link, message: Message) -> None:
        """For a present state, which needs no outbox."""
        (denial,) = link.send([message])
        if denial:
            self.denied[message.topic] = denial

    def alerts(self) -> list[Alert]:
        if not self.denied:
            return []
        name, reason = min(self.denied.items())
        message = f"The broker denies messages on {name}: {reason}. They are kept, and offered again."
        return [Alert("broker", "broker", message, "Check the broker's access list and size limit.")]
