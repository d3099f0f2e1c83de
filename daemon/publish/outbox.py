"""Queue messages in the transaction that stores what they report. Nothing is queued without a broker."""

from chamberctl.daemon.store.chamber import Chamber


def queue(chamber: Chamber, topic: str, payload: bytes, *, retain: bool) -> None:
    if chamber.config.mqtt.host:
        chamber.connection.execute(
            "INSERT INTO outbox (topic, retain, payload) VALUES (?, ?, ?)", [topic, retain, payload]
        )


def queue_latest(chamber: Chamber, topic: str, payload: bytes) -> None:
    """For large messages whose history nobody wants: takes the place of any that still waits."""
    chamber.connection.execute("DELETE FROM outbox WHERE topic = ?", [topic])
    queue(chamber, topic, payload, retain=True)


def retain(chamber: Chamber, topic: str, payload: bytes) -> None:
    """Make this the topic's retained message, unless it already is."""
    if chamber.config.mqtt.host and payload != retained(chamber, topic):
        chamber.connection.execute("INSERT OR REPLACE INTO retained VALUES (?, ?)", [topic, payload])
        queue(chamber, topic, payload, retain=True)


def clear(chamber: Chamber, topic: str) -> None:
    """Remove the topic's retained message, if it has one."""
    if chamber.config.mqtt.host and retained(chamber, topic) is not None:
        chamber.connection.execute("DELETE FROM retained WHERE topic = ?", [topic])
        queue(chamber, topic, b"", retain=True)


def retained(chamber: Chamber, topic: str) -> bytes | None:
    payload: bytes | None = chamber.value("SELECT payload FROM retained WHERE topic = ?", [topic])
    return payload


def retained_under(chamber: Chamber, kind: str) -> dict[str, bytes]:
    """The retained `plant` or `alert` messages by topic, those under a former chamber name included."""
    rows = chamber.rows("SELECT topic, payload FROM retained WHERE topic GLOB 'chamber/*'")
    return {topic: payload for topic, payload in rows if topic.split("/")[2] == kind}


def backlog(chamber: Chamber) -> int:
    count: int = chamber.value("SELECT count(*) FROM outbox")
    return count
