"""One MQTT 5 connection, driven from one thread. It never reconnects, so paho never resends on its own."""

import os
import ssl
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from chamberctl.daemon.config import Mqtt
from chamberctl.models.errors import ChamberError

PLAIN_PORT, TLS_PORT = 1883, 8883
CREDENTIAL = "mqtt-password"
KEEPALIVE_S = 30
ANSWER_S = 10
"""For the broker to answer a connection, plus as long again for each SLOW_BYTES that it has to receive."""
SLOW_BYTES = 100_000
WINDOW = 20
"""Messages in flight at once, unless the broker allows fewer."""
HEADER_BYTES = 12
"""At most this much of a PUBLISH packet is neither topic nor payload."""


class BrokerDown(ChamberError):
    """The broker cannot be reached. That often passes by itself."""


@dataclass(frozen=True)
class Message:
    topic: str
    payload: bytes
    retain: bool = True


class Link:
    def __init__(self, config: Mqtt, folder: Path, client_id: str = "", will: Message | None = None) -> None:
        tls = (
            bool(config.ca_file or config.cert_file or config.port == TLS_PORT)
            if config.tls is None
            else config.tls
        )
        port = config.port or (TLS_PORT if tls else PLAIN_PORT)
        self.address = f"{config.host}:{port}"
        self.received: list[Message] = []
        self.window = WINDOW
        self._largest: int | None = None
        self._welcome: ReasonCode | None = None
        self._answers: dict[int, ReasonCode] = {}
        self._client = client = paho.Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=paho.MQTTv5, reconnect_on_failure=False
        )
        client.on_connect, client.on_publish, client.on_message = self._connected, self._answered, self._heard
        if config.username:
            client.username_pw_set(config.username, _password(config, folder))
        if tls:
            client.tls_set_context(_tls_context(config, folder))
        if will:
            client.will_set(will.topic, will.payload, qos=1, retain=will.retain)
        try:
            self._connect(str(config.host), port)
        except ChamberError:
            self.close()
            raise

    def _connect(self, host: str, port: int) -> None:
        try:
            self._client.connect(host, port, KEEPALIVE_S, clean_start=True)
        except ssl.SSLError as error:
            raise ChamberError(
                f"TLS with the broker at {self.address} failed ({error}). Check mqtt.ca_file and mqtt.port, "
                "and that mqtt.host is the name in the broker's certificate."
            ) from None
        except OSError as error:
            raise self._down(str(error)) from None
        try:
            self._await(lambda: self._welcome is not None, ANSWER_S)
        finally:
            if self._welcome is not None and self._welcome.is_failure:
                raise ChamberError(
                    f"The broker at {self.address} refused the connection: {self._welcome}. Check "
                    "mqtt.username and the password, and that the broker speaks MQTT 5."
                )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """The will is sent all the same, so `available` never stays online without a connection."""
        self._client.disconnect(ReasonCode(PacketTypes.DISCONNECT, "Disconnect with will message"))
        self._client.loop(0)
        # paho closes its sockets only when it is collected, which these references would put off.
        self._client.on_connect = self._client.on_publish = self._client.on_message = None

    def subscribe(self, topic: str) -> None:
        self._client.subscribe(topic)

    def listen(self, seconds: float) -> None:
        if (code := self._client.loop(seconds)) != paho.MQTT_ERR_SUCCESS:
            raise self._down(paho.error_string(code).rstrip(".").lower())

    def send(self, messages: Sequence[Message]) -> list[str | None]:
        """Up to `window` messages. Returns for each why the broker denied it, or None if it accepted."""
        self._answers.clear()
        ids = [
            self._client.publish(m.topic, m.payload, qos=1, retain=m.retain).mid if self._fits(m) else None
            for m in messages
        ]
        patience_s = ANSWER_S * (1 + sum(len(message.payload) for message in messages) / SLOW_BYTES)
        self._await(lambda: all(mid is None or mid in self._answers for mid in ids), patience_s)
        denials = {mid: str(reason) for mid, reason in self._answers.items() if reason.is_failure}
        return ["Packet too large" if mid is None else denials.get(mid) for mid in ids]

    def _fits(self, message: Message) -> bool:
        """A broker drops the connection over a message that is too large, which would block all others."""
        return not self._largest or len(message.topic) + len(message.payload) + HEADER_BYTES <= self._largest

    def _await(self, done: Callable[[], bool], seconds: float) -> None:
        end = time.monotonic() + seconds
        while not done():
            if time.monotonic() > end:
                raise self._down("no answer")
            self.listen(1)

    def _down(self, why: str) -> BrokerDown:
        return BrokerDown(
            f"The broker at {self.address} cannot be reached ({why}). Check that it is running, and the "
            "host, port and TLS keys under [mqtt]."
        )

    def _connected(self, _client: Any, _data: Any, _flags: Any, reason: ReasonCode, properties: Any) -> None:
        self._welcome = reason
        self._largest = getattr(properties, "MaximumPacketSize", None)
        self.window = min(WINDOW, getattr(properties, "ReceiveMaximum", WINDOW))

    def _answered(self, _client: Any, _data: Any, mid: int, reason: ReasonCode, _properties: Any) -> None:
        self._answers[mid] = reason

    def _heard(self, _client: Any, _data: Any, message: paho.MQTTMessage) -> None:
        self.received.append(Message(message.topic, bytes(message.payload), bool(message.retain)))


def _password(config: Mqtt, folder: Path) -> str | None:
    credentials = os.environ.get("CREDENTIALS_DIRECTORY")
    if credentials and Path(credentials, CREDENTIAL).exists():
        path = Path(credentials, CREDENTIAL)
    elif config.password_file:
        path = folder / Path(config.password_file).expanduser()
    else:
        return None
    try:
        return path.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise ChamberError(f"{path} cannot be read ({error.strerror}). Check mqtt.password_file.") from None
    except UnicodeDecodeError:
        raise ChamberError(f"{path} is not UTF-8 text. Save the password again as UTF-8.") from None


def _tls_context(config: Mqtt, folder: Path) -> ssl.SSLContext:
    ca, certificate, key = (
        folder / Path(name).expanduser() if name else None
        for name in (config.ca_file, config.cert_file, config.key_file)
    )
    try:
        context = ssl.create_default_context(cafile=ca)
        if certificate:
            context.load_cert_chain(certificate, key, password="")  # Never prompt for a pass phrase.
    except OSError as error:
        raise ChamberError(
            f"A TLS file cannot be used ({error}). mqtt.ca_file, cert_file and key_file must be readable PEM "
            "files, the key without a pass phrase."
        ) from None
    return context
