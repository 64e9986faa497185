"""Times `thinkcost score` on the whole protocol, against a stand-in that answers at once.

Each command is a fresh process, timed from start to exit. The stand-in shares the cores, so its own
work is counted against us. The last row scores ten more models at once.
"""

import subprocess
import sys
import tempfile
import time

from benchmarks.targets import Target, conclude
from tests.harness.server import stand_in
from tests.suite.test_score import answer, prompts


def seconds(*args: str) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "thinkcost", *args], check=True, capture_output=True)
    return time.perf_counter() - began


def main() -> None:
    prompts()
    with tempfile.TemporaryDirectory() as folder, stand_in(answer) as server:
        print(f"init --suite: {seconds('init', f'{folder}/one', '--suite', 'sums'):.1f} s")
        print(f"The reference alone: {seconds('score', '--out', f'{folder}/reference'):.1f} s")
        asked = "--via", server.url, "--trace", "hidden", "--out", f"{folder}/scores"
        one = seconds("score", "planted", *asked)
        print(f"One model: {len(server.requests):,} replies")
        ten = seconds("score", *(f"random-{number}" for number in range(10)), *asked)
    conclude(
        [Target("One model, s", one, at_most=30), Target("Each of ten, s", ten / 10, at_most=30)]
    )


if __name__ == "__main__":
    main()
