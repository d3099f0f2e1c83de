"""Keep the broker up to date: a thread for the service, and a single round for `capture`."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from chamberctl.daemon.alerts.book import Alert, alert_message, queue_alerts
from chamberctl.daemon.publish import outbox
from chamberctl.daemon.publish.delivery import Delivery
from chamberctl.daemon.publish.discovery import BIRTH_TOPIC, queue_discovery
from chamberctl.daemon.publish.link import ANSWER_S, BrokerDown, Link, Message
from chamberctl.daemon.publish.topics import encode, topic
from chamberctl.daemon.service.locks import holding
from chamberctl.daemon.service.status import summary
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.models.errors import ChamberError

log = logging.getLogger(__name__)

LISTEN_S = 0.25
RECONNECT_S = (1, 15)
"""The first and the longest pause."""
DENIED_RETRY = timedelta(minutes=1)
OUTAGE_GRACE = timedelta(minutes=10)
"""A broker that restarts is no reason to alert anybody."""
STATUS_INTERVAL = timedelta(seconds=30)
"""How often to look for changes that are not in the database, such as the free disk space."""
STALL_S = 900
"""No step takes this long, not even a window of overviews over a slow line."""


class Publisher(threading.Thread):
    """A thread, so that no trouble with the network can delay a photo."""

    def __init__(self, folder: Path, now: Callable[[], datetime]) -> None:
        super().__init__(name="publisher", daemon=True)
        self._folder, self._now = folder, now
        self._stopping = threading.Event()
        self._progress = time.monotonic()
        self._down_since: datetime | None = None
        self.alerts: list[Alert] | None = None
        """For the service to store. None until it is known how the broker is."""
        self.unstored: Alert | None = None
        """From the service: the alert that the store cannot be written."""

    def check(self) -> None:
        if not self.is_alive() or time.monotonic() - self._progress > STALL_S:
            raise ChamberError("Publishing has stopped unexpectedly. Start the service again.")

    def stop(self) -> None:
        self._stopping.set()
        self.join(3)

    def run(self) -> None:
        with Chamber(self._folder) as chamber:
            chamber.connection.execute("PRAGMA busy_timeout = 1000")
            delivery, pause_s = Delivery(chamber), RECONNECT_S[0]
            while not self._stopping.is_set():
                self._progress = time.monotonic()
                try:
                    with holding(self._folder, "outbox") as lock:
                        if lock is not None:
                            self._stay_connected(chamber, delivery)
                except (ChamberError, OSError, sqlite3.DatabaseError) as error:
                    pause_s = RECONNECT_S[0] if self._down_since is None else min(2 * pause_s, RECONNECT_S[1])
                    self._note_outage(error)
                self._stopping.wait(pause_s)

    def _note_outage(self, error: Exception) -> None:
        if self._down_since is None:
            log.warning("%s", error)
            self._down_since = self._now()
        if not isinstance(error, BrokerDown) or abs(self._now() - self._down_since) > OUTAGE_GRACE:
            self.alerts = [Alert("broker", "broker", str(error), "Messages are kept until it is back.")]

    def _stay_connected(self, chamber: Chamber, delivery: Delivery) -> None:
        will = Message(topic(chamber.name, "available"), b"offline")
        store_topic = topic(chamber.name, "alert", "store")
        # A steady id makes the broker end a dead connection, and send its will, before this one starts.
        with Link(chamber.config.mqtt, chamber.folder, f"chamberctl-{chamber.name}", will) as link:
            log.info("Connected to the broker at %s.", link.address)
            link.subscribe(store_topic)  # To find and clear what an earlier service left there.
            if chamber.config.mqtt.home_assistant != "off":
                link.subscribe(BIRTH_TOPIC)
            delivery.rewind()
            states = {will.topic: b"online", **_status(chamber, self._now())}
            said = {store_topic: b""}
            rewound, looked, version, announce = self._now(), self._now(), None, True
            while not self._stopping.is_set():
                self._progress, now = time.monotonic(), self._now()
                unstored = self.unstored
                states[store_topic] = alert_message(chamber.name, unstored)[1] if unstored else b""
                for name, payload in states.items():
                    if said.get(name) != payload:
                        delivery.send_now(link, Message(name, payload))
                        said[name] = payload
                if announce:
                    with suppress(sqlite3.OperationalError):
                        _announce(chamber)
                        announce = False
                if delivery.send_batch(link):
                    version = None
                    continue
                self._down_since, self.alerts = None, delivery.alerts()
                if delivery.denied and abs(now - rewound) > DENIED_RETRY:
                    said = {name: payload for name, payload in said.items() if name not in delivery.denied}
                    delivery.rewind()
                    rewound = now
                elif version != (version := _version(chamber)) or abs(now - looked) > STATUS_INTERVAL:
                    states |= _status(chamber, now)
                    looked = now
                else:
                    link.listen(LISTEN_S)
                while link.received:
                    heard = link.received.pop(0)
                    announce |= heard.topic == BIRTH_TOPIC and heard.payload == b"online"
                    if heard.topic == store_topic and heard.retain:
                        said[store_topic] = heard.payload


def publish_once(chamber: Chamber, now: datetime) -> list[Alert] | None:
    """Deliver what waits, or watch the service do so. Returns what is wrong, or None if the service knows."""
    waiting, progress = None, time.monotonic()
    while True:
        with holding(chamber.folder, "outbox") as lock:
            if lock is not None:
                return _deliver(chamber, now)
        if waiting != (waiting := outbox.backlog(chamber)):
            progress = time.monotonic()
        if not waiting or time.monotonic() - progress > ANSWER_S:
            return None
        time.sleep(LISTEN_S)


def _deliver(chamber: Chamber, now: datetime) -> list[Alert]:
    delivery = Delivery(chamber)
    try:
        with Link(chamber.config.mqtt, chamber.folder) as link:
            while delivery.send_batch(link):
                pass
            for name, payload in _status(chamber, now).items():
                delivery.send_now(link, Message(name, payload))
    except ChamberError as error:
        return [Alert("broker", "broker", str(error), "Messages are kept until it is back.")]
    return delivery.alerts()


def _announce(chamber: Chamber) -> None:
    """Queue what was never queued for want of a broker, or what Home Assistant has asked for."""
    with chamber.transaction():
        queue_alerts(chamber)
        queue_discovery(chamber, again=True)


def _status(chamber: Chamber, now: datetime) -> dict[str, bytes]:
    return {topic(chamber.name, "status"): encode(summary(chamber, now))}


def _version(chamber: Chamber) -> int:
    """Changes whenever another connection has written."""
    version: int = chamber.value("PRAGMA data_version")
    return version
