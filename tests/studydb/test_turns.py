import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

from studydb.db import meta
from studydb.study import Study

HOLD = """
import sys
from studydb.db.turns import turn
with turn(sys.argv[1]):
    print(flush=True)
    input()
"""


def test_a_servers_writer_waits_its_turn_until_the_holder_is_killed(study):
    def write(opened):
        with opened.write() as db:
            meta.put(db, "written", True)

    command, pipe = [sys.executable, "-c", HOLD, study.folder], subprocess.PIPE
    with (
        Study.open_to_serve(study.folder) as served,
        ThreadPoolExecutor() as pool,
        subprocess.Popen(command, stdin=pipe, stdout=pipe) as holder,
    ):
        holder.stdout.readline()
        waiting = pool.submit(write, served)
        write(study)  # a command stands in no queue, where nothing would time its wait
        assert wait([waiting], timeout=0.2).not_done
        holder.kill()
        waiting.result(60)
