"""Start the service's children by forking a process that has made their imports, which saves a second each.

Run as a program, this stands for one child: it lends its standard streams to the fork, and each dies with the
other. So it imports only the standard library at the top.
"""

import fcntl
import os
import select
import signal
import socket
import sys

PRELOADED = ("analyse", "camera.jobs", "camera.quality", "report.write", "service.adopt", "service.jobs")
_STREAMS = (0, 1, 2)


def serve(address: str) -> None:
    import gc
    import importlib

    for name in PRELOADED:
        importlib.import_module(f"chamberctl.daemon.{name}")
    for name in ("onnxruntime", "sqlite_utils", "scipy.ndimage", "scipy.optimize"):
        importlib.import_module(name)
    gc.freeze()
    with socket.socket(socket.AF_UNIX) as door:
        door.bind(address)
        door.listen()
        while True:
            with door.accept()[0] as line:
                if (pid := os.fork()) == 0:
                    _be_the_child(line)
            # Reap the children that have ended.
            while os.waitpid(-1, os.WNOHANG)[0] not in (0, pid):
                pass


def _be_the_child(line: socket.socket) -> None:
    import traceback

    from chamberctl.daemon.children import work

    try:
        streams = socket.recv_fds(line, 1, len(_STREAMS))[1]
        # When the line closes, SIGIO ends this process as abruptly as SIGKILL would.
        fcntl.fcntl(line, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(line, fcntl.F_SETFL, os.O_ASYNC)
        if not select.select([line], [], [], 0)[0]:
            for lent, own in zip(streams, _STREAMS, strict=True):
                os.dup2(lent, own)
            work()
            line.send(b"!")
    finally:
        if sys.exception():
            traceback.print_exc()
        os._exit(0)


def _stand_for_a_child(address: str) -> None:
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(address)
        socket.send_fds(line, [b"!"], _STREAMS)
        if not line.recv(1):
            os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    (serve if "--serve" in sys.argv else _stand_for_a_child)(sys.argv[1])
