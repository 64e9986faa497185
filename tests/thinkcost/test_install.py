"""The built wheel, outside the checkout."""

import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import httpx
import pytest

from tests.harness.server import stand_in
from tests.support.needs import ROOT
from tests.support.participant import Participant
from tests.support.server import serving
from tests.thinkcost.test_api import example_study


@pytest.fixture(scope="module", autouse=True)
def _not_from_the_checkout():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment with our wheel, which borrows this one's libraries but not its thinkcost."""
    home = tmp_path_factory.mktemp("installed")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", home, ROOT, cwd=home)
    venv.create(home / "env")
    python = home / "env/bin/python"
    pip = (sys.executable, "-m", "pip", "--python", python)
    run(*pip, "install", "--no-deps", "--no-index", *home.glob("*.whl"), cwd=home)
    (packages,) = home.glob("env/lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    where = run(python, "-c", "import studydb; print(studydb.__file__)", cwd=home)
    assert Path(where.strip()).is_relative_to(packages)
    return home / "env/bin/thinkcost"


def test_a_study_runs_from_the_wheel_beside_the_user_s_own_scripts(installed, tmp_path):
    run(installed, "init", ".", "--example", "abduction", cwd=tmp_path)
    for name in ("analysis", "harness", "webexp", "studydb", "migrations", "gunicorn.conf"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('a script of the user ran')")
    (tmp_path / "consent.md").write_text("I agree.")
    run(installed, "migrate", cwd=tmp_path)
    run(installed, "blocks", "open", "--all", cwd=tmp_path)

    with serving(tmp_path, program=installed) as server, httpx.Client(base_url=server.url) as web:
        person = Participant(web)
        page = person.open().text
        files = re.findall(r'"(/static/[^"]+)"', page + web.get("/admin/login").text)
        assert files
        assert all(web.get(file).is_success for file in files)
        person.take_part()
    assert '"usable": 1' in run(installed, "status", "--json", cwd=tmp_path)


def test_the_wheel_installs_two_typed_packages(installed):
    (packages,) = installed.parents[1].glob("lib/*/site-packages")
    ours = {path.name for path in packages.iterdir() if path.suffix not in (".dist-info", ".pth")}
    assert ours == {"studydb", "thinkcost"}
    assert all((packages / name / "py.typed").is_file() for name in ours)


def test_a_script_called_analysis_py_runs_the_api_example(installed, tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/analysis.md").read_text(), re.DOTALL)[
        1
    ]
    (tmp_path / "analysis.py").write_text(example)
    (tmp_path / "harness.py").write_text("raise SystemExit('a script of the user ran')")
    with stand_in() as server:
        example_study(tmp_path, server)
        assert run(installed.with_name("python"), "analysis.py", cwd=tmp_path) == ""
    assert "qwen3-32b" in (tmp_path / "report/tables/alignment.csv").read_text()


def test_help_loads_no_heavy_library():
    script = "import sys, thinkcost.cli; print(*sys.modules)"
    loaded = set(run(sys.executable, "-c", script, cwd=ROOT).split())
    assert not loaded & {"flask", "numpy", "pandas", "pydantic", "rich", "sqlalchemy", "torch"}
