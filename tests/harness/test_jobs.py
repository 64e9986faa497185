import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studydb.errors import StudyError
from studydb.models import samples
from tests.harness.server import by_seed
from thinkcost.harness import jobfiles, jobs

WARM = {"warm": {"temperature": 1, "runs": 2}}


@pytest.fixture
def job(lab, tmp_path):
    lab.set(conditions=WARM)
    lab("jobs", "write", "m", tmp_path / "m.jsonl")
    return tmp_path / "m.jsonl"


@pytest.fixture
def results(job, cli):
    cli("jobs", "run", job)
    [path] = job.with_name("results").glob("*.jsonl")
    return path


def test_two_shards_with_local_weights_give_what_a_direct_run_gives(
    make_lab, tiny_model, tmp_path, cli, database_url
):
    model = {"backend": "transformers", "model": "tiny:1m", "trace": "think", "conditions": WARM}
    direct = make_lab(**model, max_tokens=30, weights=str(tiny_model))
    direct("run")
    lab, job = make_lab(database_url, **model, max_tokens=30), tmp_path / "m.jsonl"
    assert "Wrote 18 requests" in lab("jobs", "write", "m", job)
    for shard in ("1/2", "2/2"):
        assert "9/9" in cli("jobs", "run", job, "--shard", shard, "--weights", tiny_model).output
    assert lab("jobs", "import", tmp_path / "results").count("9 results, 9 new") == 2
    assert lab("jobs", "import", tmp_path / "results").count("9 results, 0 new") == 2
    assert [row[2:] for row in lab.rows()] == [row[2:] for row in direct.rows()]
    assert "nothing is pending" in lab("run")


def test_a_job_holds_requests_and_no_secret(lab, job):
    header, *requests = map(json.loads, job.read_text().splitlines())
    fields = {
        "condition",
        "item_id",
        "item_version",
        "run",
        "rotation",
        "options",
        "prompt",
        "seed",
        "sampling",
    }
    assert [set(request) for request in requests] == [fields] * 18
    assert set(header) == {
        "kind",
        "format",
        "study",
        "name",
        "versions",
        "hashes",
        "model",
        "requests",
        "passes",
    }
    assert lab.study.env("THINKCOST_SECRET") not in job.read_text()
    assert "exists" in lab("jobs", "write", "m", job, fails=True)


def test_a_killed_shard_resumes_even_when_cut_up_anew(lab, job, results, server, cli):
    lines = results.read_bytes().splitlines(keepends=True)
    results.write_bytes(b"".join(lines[:6]) + lines[6][:50])
    assert "5 results, 5 new" in lab("jobs", "import", results)
    cli("jobs", "run", job, "--shard", "2/3")
    cli("jobs", "run", job)
    assert len(server.requests) == 18 + 13
    lab("jobs", "import", results.parent)
    assert len(lab.rows()) == 18


def test_an_error_gives_way_to_its_retry(lab, job, server, cli):
    server.answer = lambda _: (500, {}, {})
    cli("jobs", "run", job, fails=True)
    server.answer = by_seed
    cli("jobs", "run", job)
    assert "36 results, 18 new" in lab("jobs", "import", job.with_name("results"))
    assert {row.status for row in lab.rows()} == {"answered"}


def test_results_of_older_settings_stay_a_version_apart(lab, results):
    lab.set(max_tokens=7)
    assert "an old version" in lab("jobs", "import", results)
    assert [progress.done for progress in samples.progress(lab.study)] == [0, 0]


def test_the_wrong_file_is_refused_whole(lab, make_lab, served, job, results, cli):
    assert "another study" in make_lab(**served)("jobs", "import", results, fails=True)
    assert "line 1: `kind`" in lab("jobs", "import", job, fails=True)
    assert "line 1: `kind`" in cli("jobs", "run", results, fails=True).output
    assert "I from 1 to N" in cli("jobs", "run", job, "--shard", "0/2", fails=True).output
    job.write_text("\n".join(job.read_text().splitlines()[:-1]))
    assert "17 of 18 requests" in cli("jobs", "run", job, fails=True).output
    good = results.read_text()
    for faulty, said in [
        (good + "oops\n", "line 20"),
        (good.replace('"top_k":0', '"top_k":5'), "has been edited"),
        (good.replace('"format":2', '"format":3'), "`format`"),
        (good + " " * jobfiles.MAX_LINE_BYTES, "over 32 MiB"),
    ]:
        results.write_text(faulty)
        assert said in lab("jobs", "import", results, fails=True)
    assert lab.rows() == []


def test_several_studies_can_share_a_folder_of_results(lab, make_lab, served, results, cli):
    other, folder = make_lab(**served), results.parent
    assert "only the results of another study" in other("jobs", "import", folder, fails=True)
    other("jobs", "write", "m", folder.with_name("other.jsonl"))
    cli("jobs", "run", folder.with_name("other.jsonl"))
    for study in lab, other:
        study("jobs", "import", folder)
    assert (len(lab.rows()), len(other.rows())) == (18, 6)


def test_a_damaged_job_is_refused_or_read(job):
    good = job.read_bytes()

    @given(st.integers(0, len(good)), st.integers(0, 20), st.binary(max_size=8))
    def check(at, cut, put):
        job.write_bytes(good[:at] + put + good[at + cut :])
        try:
            _, requests = jobfiles.read_job(job)
        except StudyError:
            return
        assert len(requests) == 18

    check()


def test_damaged_results_are_refused_or_read(lab, results, tmp_path):
    good, damaged = results.read_bytes(), shutil.copy(results, tmp_path / "damaged.jsonl")
    lab("jobs", "import", results)

    @given(st.integers(0, len(good)), st.integers(0, 20), st.binary(max_size=8))
    def check(at, cut, put):
        damaged.write_bytes(good[:at] + put + good[at + cut :])
        try:
            total = jobs.import_results(lab.study, damaged).results
        except StudyError:
            return
        assert total <= 18

    check()


def test_a_job_of_format_1_gets_its_options_and_its_precision_back(make_lab, tmp_path):
    both = {"greedy": {"both_orders": True}}
    lab = make_lab(backend="transformers", model="tiny:1m", trace="think", conditions=both)
    path = tmp_path / "m.jsonl"
    lab("jobs", "write", "m", path)
    _, wanted = jobfiles.read_job(path)
    header, *lines = map(json.loads, path.read_text().splitlines())
    header |= {"format": 1, "model": header["model"] | {"base_url": None, "concurrency": 32}}
    for line in lines:
        line["swapped"] = bool(line.pop("rotation"))
        del line["options"]
    path.write_text("\n".join(map(json.dumps, [header, *lines])))
    job, requests = jobfiles.read_job(path)
    assert (requests, job.model.options) == (wanted, {"dtype": "float32"})


def test_a_job_carries_thinking_conditions_or_is_refused(make_lab, tiny_model, tmp_path, cli):
    short = {"short": {"temperature": 0, "thinking_budget": 2}}
    lab = make_lab(backend="transformers", model=str(tiny_model), trace="none", conditions=short)
    assert "thinking budget" in lab("jobs", "write", "m", tmp_path / "m.jsonl", fails=True)
    assert "thinking budget" in lab("run", "--dry-run", fails=True)
    lab.set(trace="think", max_tokens=12)
    lab("jobs", "write", "m", tmp_path / "m.jsonl", "--condition", "short")
    cli("jobs", "run", tmp_path / "m.jsonl")
    lab("jobs", "import", tmp_path / "results")
    assert [row.thinking_tokens for row in lab.rows()] == [2] * 6
