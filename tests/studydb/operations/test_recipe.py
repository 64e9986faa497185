import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from studydb import frames
from studydb.operations import password
from studydb.operations.restore import restore
from studydb.payments.codes import completion_code
from studydb.study import Study
from tests.studydb.operations.contents import saved
from tests.support.needs import program
from tests.support.participant import Participant, Player
from tests.support.proxy import command_of, proxying
from tests.support.server import THINKCOST, free_port, serving, wait_until
from tests.support.studies import configure, new_study

CADDYS_WELCOME = "# A comment\n:80 {\n\troot * /usr/share/caddy\n\n\tfile_server\n}\n"


@pytest.fixture
def deployed(tmp_path, cli):
    """In a folder whose name systemd and the shell could both misread."""
    with new_study(tmp_path / "Müller & co", blocks=1, block_size=2) as study:
        configure(study, server={"public_url": "https://study.example.org"})
        cli("-C", study.folder, "deploy")
        yield study


def install(study, root):
    """Runs install.sh into `root`, with a systemctl that only notes what it is asked."""
    program("caddy")
    systemctl = root / "bin" / "systemctl"
    systemctl.parent.mkdir(exist_ok=True)
    systemctl.write_text('#!/bin/sh\necho "systemctl $*"\n')
    systemctl.chmod(0o755)
    env = {"DESTDIR": str(root), "PATH": f"{systemctl.parent}:{os.environ['PATH']}"}
    script = study.folder / "deploy" / "install.sh"
    return subprocess.run(["sh", script], env=env, capture_output=True, text=True)


def test_systemd_finds_no_fault_in_the_units(deployed):
    units = list(deployed.folder.glob("deploy/thinkcost-*"))
    assert len(units) == 3
    verify = [program("systemd-analyze"), "verify", "--man=no", *units]
    result = subprocess.run(verify, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "thinkcost" not in result.stderr  # a mistyped setting is only warned of


def test_installing_starts_what_is_asked_and_stops_a_port_given_up(deployed, tmp_path):
    etc, unit = tmp_path / "etc", "thinkcost-m-ller-co"
    wanted = etc / "systemd/system/multi-user.target.wants"
    wanted.mkdir(parents=True)
    for port in (8000, 8001):
        (wanted / f"{unit}@{port}.service").symlink_to(f"../{unit}@.service")
    (etc / "caddy").mkdir()
    (etc / "caddy/Caddyfile").write_text(CADDYS_WELCOME)

    for _again in range(2):
        said = install(deployed, tmp_path).stdout
        assert f"restart {unit}@8000.service\n" in said
        assert f"enable --now {unit}-backup.timer" in said
        assert [line[-12:] for line in said.splitlines() if "disable" in line] == ["8001.service"]
    assert len(list(etc.glob("systemd/system/thinkcost-*"))) == 3
    adapt = [program("caddy"), "adapt", "--config", etc / "caddy/Caddyfile"]
    assert '"host":["study.example.org"]' in subprocess.check_output(adapt, text=True)


def test_installing_leaves_somebody_elses_site_alone(deployed, tmp_path):
    theirs = tmp_path / "etc/caddy/Caddyfile"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("lab.example.org {\n\tfile_server\n}\n")
    result = install(deployed, tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert "lab.example.org" in theirs.read_text()


@pytest.mark.parametrize("url", ["http://a.org", "https://a.org/study", "https://a.org {\nlog"])
def test_deploy_takes_only_a_bare_https_address(small, cli, url):
    path = small.folder / "study.toml"
    path.write_text(path.read_text().replace("[server]", f'[server]\npublic_url = """{url}"""'))
    assert "public_url" in cli("-C", small.folder, "deploy", fails=True).output
    assert not (small.folder / "deploy").exists()


def test_deploy_refuses_a_setting_that_only_this_shell_has(deployed, cli, monkeypatch):
    monkeypatch.setenv("THINKCOST_SECRET", deployed.env("THINKCOST_SECRET"))
    (deployed.folder / ".env").write_text("")
    assert "Put it in .env" in cli("-C", deployed.folder, "deploy", fails=True).output


def backup_under_load(study, proxy):
    """Gives the trials acknowledged before the timer's backup began, and all that were."""
    acknowledged, done = [], threading.Event()

    def keep_answering():
        with proxy.client() as client:
            while not done.is_set():
                person = Participant(client).arrive()
                for trial in person.due:
                    person.answer(1)
                    acknowledged.append((person.label, trial["position"]))

    (unit,) = study.folder.glob("deploy/*-backup.service")
    with ThreadPoolExecutor() as pool:
        load = [pool.submit(keep_answering) for _ in range(4)]
        try:
            wait_until(lambda: len(acknowledged) > 40 or any(job.done() for job in load))
            earlier = set(acknowledged)
            subprocess.run(command_of(unit), check=True)
        finally:
            done.set()
    for job in load:
        job.result()
    return earlier, set(acknowledged)


def test_the_recipe_carries_a_study(live, cli, browser, tmp_path, monkeypatch):
    """One app server on SQLite, and two on PostgreSQL."""
    ports = [free_port() for _ in range(1 if live.engine.name == "sqlite" else 2)]
    url = f"https://localhost:{free_port()}"
    configure(live, server={"public_url": url, "margin": 10**6, "arrivals_per_minute": 10**6})
    cli("-C", live.folder, "deploy", *(f"--port={port}" for port in ports))
    (unit,) = live.folder.glob("deploy/*@.service")
    expected = [str(THINKCOST), "-C", str(live.folder), "serve", "--port", str(ports[0])]
    assert command_of(unit, ports[0]) == expected

    with ExitStack() as stack:
        servers = [stack.enter_context(serving(live.folder, port=port)) for port in ports]
        proxy = stack.enter_context(proxying(live, tmp_path))

        page = stack.enter_context(browser.new_context(ignore_https_errors=True)).new_page()
        player = Player(page, url)
        assert player.take_part() == completion_code(live, "completed")
        assert page.evaluate("crossOriginIsolated")
        assert page.context.cookies() == []
        page.goto(f"{url}/admin")
        page.fill("input[type=password]", password.renew(live))
        with page.expect_navigation():
            page.keyboard.press("Enter")
        assert page.locator("input[type=password]").count() == 0
        assert {cookie["secure"] for cookie in page.context.cookies()} == {True}

        earlier, everything = backup_under_load(live, proxy)
        assert everything <= saved(live.folder)
        (archive,) = live.folder.glob("backups/[!.]*")
        restore(archive, tmp_path / "restored")
        assert earlier <= saved(tmp_path / "restored") <= saved(live.folder)
        with Study.open(tmp_path / "restored") as restored:
            people = frames.load(restored).participants
        assert set(people.loc[people["status"] == "completed", "trials"]) == {4}

        assert "CERTIFICATE_VERIFY_FAILED" in cli("-C", live.folder, "check", fails=True).output
        monkeypatch.setenv("SSL_CERT_FILE", str(proxy.root))
        assert "with the isolation headers" in cli("-C", live.folder, "check").output

        if len(servers) > 1:
            servers[0].kill()
            wait_until(lambda: "connection refused" in proxy.log.read_text())
            assert Participant(stack.enter_context(proxy.client())).take_part()
        logs = proxy.log.read_text() + "".join(server.log.read_text() for server in servers)
        assert player.link["PROLIFIC_PID"] not in logs
