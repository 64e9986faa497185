"""The real `thinkcost serve`, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.support.keys import remember_key

THINKCOST = Path(sys.executable).with_name("thinkcost")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)
    return result


@dataclass
class Server:
    url: str
    port: int
    process: subprocess.Popen
    log: Path

    def answers(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/healthz", trust_env=False, verify=False).is_success
        return False

    def kill(self):
        """kill -9 the master and its workers."""
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


@contextmanager
def serving(folder, *options, port=None, program=THINKCOST):
    port = port or free_port()
    remember_key(folder)
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            [program, "serve", "--port", str(port), *options],
            cwd=folder,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        server = Server(f"http://127.0.0.1:{port}", port, process, Path(log.name))
        try:
            wait_until(server.answers)
            yield server
        finally:
            server.kill()
