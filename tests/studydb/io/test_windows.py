"""As much of Windows as can be had elsewhere: no Unix modules, and pipes in a code page."""

import os
import subprocess
import sys

SCRIPT = """
import sys
import pandas, studydb.editing  # libraries choose their modules by the real platform
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "pwd", "grp"]))
from thinkcost.cli import main
for command in (
    "init s --items items.csv",
    "-C s import humans trials.csv --keep 组",
    "-C s export out --keep 组",
):
    main(command.split(), standalone_mode=False)
"""


def test_files_go_in_and_out_without_unix(save, tmp_path):
    save("item_id\r\nq1\r\n".encode("utf-8-sig"), "items.csv")
    save("participant_id,item_id,rt_ms,correct,组\r\np,q1,900,1,快\r\n", "trials.csv")
    strict = ["-X", "warn_default_encoding", "-W", "error::EncodingWarning"]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    run = subprocess.run(
        [sys.executable, *strict, "-c", SCRIPT], cwd=tmp_path, env=env, capture_output=True
    )
    assert run.returncode == 0, run.stderr
    assert "Kept '组'" in run.stdout.decode()
    (trials,) = tmp_path.glob("out/data/*trials*")
    assert trials.read_bytes().endswith(",快\n".encode())
