import json
import os
import subprocess

from studydb import frames
from tests.support.participant import Participant
from tests.support.server import THINKCOST
from thinkcost.webexp.app import create_app


def test_the_demo_finishes_without_its_model(tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "no-models")}
    done = subprocess.run(
        [THINKCOST, "demo"], cwd=tmp_path, env=offline, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "SmolLM2 did not run" in done.stdout
    assert "SIMULATED" in done.stdout
    ending = done.stdout.rpartition("Report:")[2]
    assert "-C demo serve" in ending
    assert "score openai/gpt-oss-20b" in ending
    assert done.stdout.index("smollm3-3b-reference") < done.stdout.index("SIMULATED")
    assert "smollm3-3b-reference" in (tmp_path / "demo/scores/score.json").read_text()
    assert "Simulated data" in (tmp_path / "demo/report/index.html").read_text()


def test_the_demo_leaves_a_real_study_alone(cli, study):
    assert "not a demo" in cli("demo", study.folder, fails=True).output


def test_status_leads_from_consent_to_the_report(cli, make_study):
    study = make_study(blocks=1, block_size=4)

    def status():
        return json.loads(cli("-C", study.folder, "status", "--json").output)

    consent = study.folder / "consent.md"
    consent.write_text("[[RESEARCHER]]")
    assert "placeholders" in status()["next_steps"][0]
    consent.write_text("I agree.")
    assert "blocks open --all" in status()["next_steps"][0]
    cli("-C", study.folder, "blocks", "open", "--all")
    Participant(create_app(study).test_client()).take_part()
    samples = study.folder / "samples.csv"
    samples.write_text(
        f"item_id,thinking_tokens\n{frames.load(study).items['item_id'].iloc[-1]},90"
    )
    cli("-C", study.folder, "import", "models", samples, "--model", "m")
    now = status()
    assert "analyze" not in str(now["next_steps"])  # which would be an interim analysis
    assert (now["blocks"][0]["usable"], now["blocks"][0]["open"], now["owed"]) == (1, 29, 1)
    assert "29 more usable participants" in now["next_steps"][0]
    assert "Next: 1 to pay" in cli("-C", study.folder, "status").output
    cli("-C", study.folder, "blocks", "close", "--all")
    assert "Closed blocks lack 29 usable participants" in status()["next_steps"][0]
    assert "thinkcost analyze" in status()["next_steps"][-1]


def test_status_asks_for_no_consent_form_where_the_trials_were_imported(cli, tmp_path):
    items, trials, folder = tmp_path / "items.csv", tmp_path / "trials.csv", tmp_path / "study"
    items.write_text("item_id,context,answer,block\nsum,1 + 1,2,1")
    trials.write_text("participant_id,item_id,rt_ms\np1,sum,900")
    assert "import humans" in cli("init", folder, "--items", items).output
    cli("-C", folder, "import", "humans", trials)
    assert "consent" not in cli("-C", folder, "status").output
