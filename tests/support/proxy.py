"""The files that `thinkcost deploy` writes, run on loopback as systemd would run them."""

import shlex
import ssl
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.support.needs import program
from tests.support.server import wait_until

# Certificates from Caddy's own issuer, trusted by nobody but the test, and no port but the site's.
ON_LOOPBACK = """{
    admin off
    local_certs
    skip_install_trust
    auto_https disable_redirects
    default_bind 127.0.0.1
"""


def command_of(unit, instance=""):
    line = next(line for line in unit.read_text().splitlines() if line.startswith("ExecStart="))
    return shlex.split(line.removeprefix("ExecStart=").replace("%i", str(instance)))


@dataclass
class Proxy:
    url: str
    root: Path  # the certificate that its own are signed with
    log: Path

    def client(self, **options):
        trust = ssl.create_default_context(cafile=self.root)
        return httpx.Client(base_url=self.url, verify=trust, trust_env=False, timeout=60, **options)

    def answers(self):
        with suppress(OSError, httpx.TransportError), self.client() as client:
            return client.get("/healthz").is_success
        return False


@contextmanager
def proxying(study, home):
    config = study.folder / "deploy" / "Caddyfile.loopback"
    config.write_text(config.with_suffix("").read_text().replace("{\n", ON_LOOPBACK, 1))
    root = home / ".local/share/caddy/pki/authorities/local/root.crt"
    proxy = Proxy(study.settings.server.public_url, root, home / "caddy.log")
    command = [program("caddy"), "run", "--config", config, "--adapter", "caddyfile"]
    with proxy.log.open("w") as log:
        process = subprocess.Popen(command, env={"HOME": str(home)}, stdout=log, stderr=log)
    try:
        wait_until(lambda: process.poll() is not None or proxy.answers())
        assert process.poll() is None, proxy.log.read_text()
        yield proxy
    finally:
        process.kill()
        process.wait()
