"""A real Mosquitto on loopback, and a subscriber that keeps all it hears."""

import os
import shutil
import socket
import subprocess
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from chamberctl.daemon.publish.link import Message
from chamberctl.models.errors import ChamberError

HOST = "127.0.0.1"
T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], what: str, seconds: float = 120) -> T:
    end, pause = time.monotonic() + seconds, 0.005
    while not (result := condition()):
        if time.monotonic() > end:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        time.sleep(pause := min(1.5 * pause, 0.1))
    return result


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


class Mosquitto:
    """Keeps its port, sessions and retained messages when stopped and started again."""

    def __init__(self, folder: Path, *settings: str) -> None:
        """`settings` are further lines for mosquitto.conf."""
        self.folder, self.port, self.settings = folder, free_port(), settings
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        if program is None:
            raise ChamberError("Mosquitto is missing. Run `sudo apt install mosquitto`.")
        self.folder.mkdir(parents=True, exist_ok=True)
        lines = [
            "user root",  # Only root heeds this; it would become a user that cannot read the folder.
            "allow_anonymous true",
            "persistence true",
            f"persistence_location {self.folder}/",
            "max_queued_messages 1000000",
            "set_tcp_nodelay true",
            f"log_dest file {self.folder}/log",
            f"listener {self.port} {HOST}",
            *self.settings,
        ]
        (self.folder / "conf").write_text("\n".join(lines) + "\n")
        self._process = subprocess.Popen([program, "-c", self.folder / "conf"], stderr=subprocess.DEVNULL)
        wait_until(self._listens, "Mosquitto to start", 30)

    @property
    def is_up(self) -> bool:
        return self._process is not None

    def _listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()
        self._process = None


class Subscriber:
    """Has a lasting session, so it misses nothing while the broker restarts."""

    def __init__(self, broker: Mosquitto, topic: str = "#") -> None:
        self.messages: list[Message] = []
        subscribed: list[bool] = []
        self.client = client = paho.Client(
            CallbackAPIVersion.VERSION2, uuid.uuid4().hex, protocol=paho.MQTTv5
        )
        client.on_message = self._heard
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.reconnect_delay_set(1, 1)
        session = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        session.SessionExpiryInterval = 0xFFFFFFFF
        client.connect(HOST, broker.port, clean_start=False, properties=session)
        client.subscribe(topic, qos=1)
        client.loop_start()
        wait_until(lambda: subscribed, "the subscription")

    def catch_up(self) -> list[Message]:
        """All that the broker had accepted when this was called. Needs the subscription to everything."""
        mark = f"sync/{uuid.uuid4().hex}"
        wait_until(self.client.is_connected, "the subscriber to reconnect")
        self.client.publish(mark, qos=1)
        wait_until(lambda: any(message.topic == mark for message in self.messages), "the mark")
        return [message for message in self.messages if not message.topic.startswith("sync/")]

    def _heard(self, _client: Any, _data: Any, message: paho.MQTTMessage) -> None:
        self.messages.append(Message(message.topic, bytes(message.payload), bool(message.retain)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.disconnect()
        self.client.loop_stop()
        self.client.on_message = None
