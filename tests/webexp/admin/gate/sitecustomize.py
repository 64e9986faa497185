"""Holds an export back once it has read the data, until the folder GATE has a file `open`.

Python runs this at its start, in each process that has this folder on its PYTHONPATH.
"""

import atexit
import os
import sys
import time
from pathlib import Path

CHIEF_FILE = "dataset_description.json"


def hold(event, arguments):
    if event == "open" and arguments[1] == "w" and str(arguments[0]).endswith(CHIEF_FILE):
        gate, deadline = Path(os.environ["GATE"]), time.monotonic() + 240
        atexit.register((gate / "ended").touch)
        (gate / "waiting").touch()
        while not (gate / "open").exists() and time.monotonic() < deadline:
            time.sleep(0.05)


sys.addaudithook(hold)
