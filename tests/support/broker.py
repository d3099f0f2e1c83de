"""A real Mosquitto on loopback, and ways to look at what it holds."""

import json
import subprocess

from chamberctl.tools.benchmark.mosquitto import HOST, Mosquitto, Subscriber, wait_until

__all__ = ["Mosquitto", "Subscriber", "wait_until"]


def mqtt_section(broker, **keys):
    return {"host": HOST, "port": broker.port, **keys}


def retained(broker):
    """What a new subscriber finds, by topic."""
    with Subscriber(broker) as subscriber:
        return {message.topic: message.payload for message in subscriber.catch_up() if message.retain}


def payloads(messages, kind):
    """The JSON of the `plant`, `alert` or `status` messages, in order."""
    return [json.loads(m.payload) for m in messages if m.topic.split("/")[2:3] == [kind] and m.payload]


def certificate(folder, name, signer=None):
    """Makes <name>.pem and <name>.key for 127.0.0.1, or a self-signed authority."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    command += f" -subj /CN={name} -keyout {name}.key -out {name}.pem"
    if signer:
        command += f" -CA {signer}.pem -CAkey {signer}.key -addext subjectAltName=IP:{HOST}"
        command += " -addext basicConstraints=CA:FALSE"
    else:
        command += " -addext keyUsage=keyCertSign"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return str(folder / f"{name}.pem"), str(folder / f"{name}.key")
