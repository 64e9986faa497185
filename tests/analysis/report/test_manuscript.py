"""The text for a paper, from a study that was rehearsed against the stand-ins."""

import random
import re
import subprocess
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from sqlalchemy import select, update

from studydb.db import tables as t
from studydb.design.blocks import close_blocks, open_blocks
from studydb.errors import StudyError
from tests.analysis.report.support import methods, page_text
from tests.analysis.support import rows_for, store
from tests.support.needs import program
from tests.support.studies import configure, filler_items
from tests.webexp.prolific.lab import Lab
from thinkcost.analysis import Selection, analyze, compare, figures
from thinkcost.analysis.report import manuscript
from thinkcost.analysis.simulation import simulate

CREDIT = r"The items are ours (CC BY 4.0), 100% of them: \input{x} & more."


@pytest.fixture
def _no_figures(monkeypatch):
    monkeypatch.setattr(figures, "FIGURES", {})


def typeset(folder):
    """The last log and the text of main.pdf."""
    latex = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "main"]
    for command in (latex, [program("bibtex"), "main"], latex, latex):
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert run.returncode == 0, run.stdout[-2000:]
    command = [program("pdftotext"), "main.pdf", "-"]
    text = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    return run.stdout, " ".join(text.split())


def rehearse(lab, answers, models, **how):
    """Take a study from Prolific's first participant to the models' last reply."""
    study, blocks = lab.study, range(1, 1 + len({*lab_blocks(lab)}))
    open_blocks(study, blocks)
    lab.launch(len(answers))
    for given in answers:
        recruit = lab.recruit().arrive().answer(study=study, **how)
        recruit.submit(recruit.post("finish", answers=[], comment="", questions=given)["code"])
    lab.run("prolific", "sync")
    close_blocks(study, blocks)
    with study.write() as db:
        for person in db.execute(select(t.participants)).all():
            began = person.finished_at - timedelta(minutes=8)
            db.execute(update(t.participants).filter_by(id=person.id).values(started_at=began))
    lab.run("models", "add", *models, "--via", "openrouter")
    lab.run("run", "--max-cost", 50)


def lab_blocks(lab):
    with lab.study.read() as db:
        return db.scalars(select(t.blocks.c.number).where(t.blocks.c.number > 0)).all()


def test_a_prolific_study_with_served_models_goes_into_a_paper(
    make_study,
    cli,
    prolific,
    router,
    monkeypatch,
):
    monkeypatch.setattr(figures, "FIGURES", {"alignment": figures.FIGURES["alignment"]})
    random.seed(1)
    study = make_study(blocks=1, block_size=12)
    configure(
        study,
        design={"people_per_block": 4},
        server={"public_url": "https://study.example.org"},
        analysis={"materials": CREDIT},
    )
    answers = [{"age": age, "gender": "Woman", "used_tools": "No"} for age in (20, 30, 40)]
    rehearse(Lab(study, cli, prolific), [*answers, {}], ["openai/gpt-oss-20b", "qwen/qwen3-32b"])
    study.refresh()
    folder = analyze(study).write(study.folder / "report").parent
    log, text = typeset(folder / "text")

    assert not re.findall(r"Overfull.*|undefined.*|Missing character.*", log)
    address = router.url.split("/")[2]
    told = [
        *("Participants", "Materials", "Models", "Analysis", "Results", "Limitations"),
        "We recruited 4 participants through Prolific",
        "country of residence (United States) and first language (English)",
        "paid $2.00, or $15.00 an hour",
        "age (M = 30.0 years, SD = 10.0, range 20 to 40, 1 not given)",
        "gender (3 “Woman”, 1 not given)",
        "two attention trials",
        "left or withdrew before answering 90% of their items (n = 0)",
        "or withdrew later (n = 0)",
        CREDIT,
        "openai/gpt-oss-20b",
        f"and cost ${router.billed:.2f}",
        f"came from {address}, which is not the provider’s own address",
        "[The ethics board that approved the study",
        *("[Any risks of this work", "offensive content", "use of AI assistants"),
        "Arthur (2026)",
        "Henry Arthur",
        "Pick the hypothesis that better explains both observations",
    ]
    assert [phrase for phrase in told if phrase not in text] == []
    assert "through OpenRouter" not in text
    assert "the paper" not in (text + page_text(folder / "index.html")).lower()


@pytest.mark.usefixtures("_no_figures")
def test_the_noise_ceiling_has_one_value_wherever_it_is_shown(make_study, tmp_path):
    study = make_study(blocks=1, block_size=30)
    results = analyze(store(study, *rows_for(study)))
    (reliability,) = results.tables["ceiling"].query("method == 'robust'")["reliability"]
    folder = results.write(tmp_path / "report").parent
    for text in (page_text(folder / "index.html"), (folder / "text/results.tex").read_text()):
        (value,) = set(re.findall(r"noise ceiling on \S+ was (\d\.\d\d)", text))
        assert value == f"{reliability**0.5:.2f}"


@pytest.mark.usefixtures("_no_figures")
def test_a_study_by_link_never_mentions_prolific_or_what_participants_wrote(make_study, tmp_path):
    study = make_study(blocks=1, block_size=8)
    configure(study, recruiting={"source": "link", "name": "our SONA pool"})
    store(study, *rows_for(study))
    with study.write() as db:
        people = update(t.participants)
        db.execute(people.values(kind="link", attributes={"gender": "Man"}, comment="a secret"))
        db.execute(people.filter_by(label="p1-0").values(attributes={"gender": "a secret"}))
    folder = analyze(study).write(tmp_path / "report").parent
    page = page_text(folder / "index.html")
    assert "We recruited 8 participants through our SONA pool." in page
    assert "gender (7 “Man”, 1 other)" in page
    for path in folder.rglob("*.*"):
        assert not re.search("(?i)prolific|secret", path.read_text(encoding="utf-8")), path


def test_the_methods_count_the_time_outs_that_an_import_skipped(make_study, cli, tmp_path):
    study, file = make_study(blocks=1, block_size=8), tmp_path / "trials.csv"
    trials, _ = rows_for(study)
    trials.assign(timeout=trials.index % 9 == 0).to_csv(file, index=False)
    for _ in range(2):
        cli("-C", study.folder, "import", "humans", file)
    text = methods(analyze(study)._evidence)
    assert "leave out 8 trials with no response in time. [[The deadline.]]" in text
    assert "This left 56 trials" in text


def test_time_outs_that_the_study_has_no_record_of_are_a_marked_gap(make_study):
    study = make_study(blocks=1, block_size=8)
    configure(study, analysis={"materials": CREDIT})
    text = methods(analyze(store(study, *rows_for(study)))._evidence)
    assert "[[Any deadline, and the number of trials with no response" in text


@pytest.mark.usefixtures("_no_figures")
def test_the_prompt_of_a_typed_task_has_no_options(make_study, cli, router, tmp_path):
    items = [replace(item, block=1, options=(), answer="12") for item in filler_items(2)]
    study = make_study(items, task="typed")
    cli("-C", study.folder, "models", "add", "qwen/qwen3-32b", "--via", "openrouter")
    cli("-C", study.folder, "run", "--max-cost", 1)
    appendix = (analyze(study).write(tmp_path / "r").parent / "text/appendix.tex").read_text()
    sent = router.server.requests[-1]["messages"][0]["content"]
    assert sent.splitlines()[-1].split()[-1].strip('."') in appendix
    assert "Option A" not in appendix


def test_pooled_versions_each_have_their_own_cap_and_prompt(make_study, cli, router):
    study = make_study(blocks=1, block_size=2)
    add = "models", "add", "qwen/qwen3-32b", "--via", "openrouter"
    cli("-C", study.folder, *add, "--set", "max_tokens=9000")
    cli("-C", study.folder, "run", "--max-cost", 1)
    settings = study.folder / "study.toml"
    settings.write_text(settings.read_text().replace("9000", "7000"))
    (study.folder / "instructions.md").write_text("Think again.")
    cli("-C", study.folder, "run", "--max-cost", 1, "--yes")
    study.refresh()
    text = manuscript.compose(analyze(study, Selection(pool_versions=True))._evidence)
    table = text.tables["conditions"]
    assert {row[table.headers.index("Token cap")] for row in table.rows} == {"9,000", "7,000"}
    assert ["Think again." in prompt for prompt in text.prompts.values()] == [False, True]


def test_a_comparison_says_which_study_is_simulated_and_which_models_it_lacks(
    make_study, monkeypatch, tmp_path
):
    monkeypatch.setattr(figures, "FIGURES", {"across_groups": figures.FIGURES["across_groups"]})
    studies = [make_study(blocks=1, block_size=20) for _ in range(3)]
    for seed, study in enumerate(studies[:2]):
        store(study, *rows_for(study, seed=seed))
    configure(studies[0], analysis={"materials": CREDIT})
    simulate.simulate(studies[2], [0.5], [], people=6, seed=1)
    results = compare(studies)
    page = page_text(results.write(tmp_path / "comparison"))
    assert "The data of study3 are invented" in page
    assert "study1 lacks sim-a; study2 lacks sim-a; study3 lacks m1 and m2" in page
    assert "In study1: The items are ours (CC BY 4.0)" in page
    assert "<dt>study3 (simulated)</dt> <dd>Seed 1 · items: filler" in page
    legend = {text.get_text() for text in results.figure("across_groups").texts}
    assert {name for name in legend if name.startswith("study")} == {"study1", "study2"}


@pytest.mark.usefixtures("_no_figures")
def test_a_users_own_text_folder_is_never_replaced(study, tmp_path):
    results, folder = analyze(study), tmp_path / "report"
    results.write(folder)
    (folder / "text/thinkcost.bib").rename(folder / "text/mine.bib")
    with pytest.raises(StudyError, match="not a thinkcost report"):
        results.write(folder)
    assert (folder / "text/mine.bib").exists()


def test_a_variant_that_changes_only_a_sampled_verdict_says_so_first(make_study, monkeypatch):
    monkeypatch.setattr(figures, "FIGURES", {"alignment": figures.FIGURES["alignment"]})
    rng = np.random.default_rng(1)
    rarity = {item.item_id: rng.normal() for item in filler_items(60)}
    study = make_study(
        [replace(i, block=1, attributes={"rarity": rarity[i.item_id]}) for i in filler_items(60)]
    )
    trials, samples = rows_for(study, models=["m1"], runs=2)
    trials["rt_ms"] *= np.exp(0.3 * trials["item_id"].map(rarity))
    rare = 400 * np.exp(samples["item_id"].map(rarity) / 2 + rng.normal(0, 0.2, len(samples)))
    samples["thinking_tokens"] = samples["thinking_tokens"].where(
        samples["condition"] == "greedy", rare.round()
    )
    results = analyze(store(study, trials, samples), covariates=["rarity"])
    page = page_text(results.write(study.folder / "variant"))
    assert "Variant “with-rarity”, not the main analysis. It holds rarity constant." in page
    first = (
        "This variant changes the verdict for m1 (sampled) (from significant to not significant)."
    )
    assert f'<ul class="lead"><li>{first}' in page
    assert "Variant “with-rarity”" in [one.get_text() for one in results.figure("alignment").texts]
    assert (
        r"\ref{fig:with-rarity-alignment}"
        in (study.folder / "variant/text/results.tex").read_text()
    )


@pytest.mark.usefixtures("_no_figures")
def test_a_closed_model_on_a_stand_in_is_called_neither_greedy_nor_real(make_study, cli, router):
    study = make_study(blocks=1, block_size=12)
    simulate.simulate(study, [0.5], [], people=4, seed=1)
    cli("-C", study.folder, "models", "add", "openai/gpt-5", "--via", "openrouter")
    cli("-C", study.folder, "run", "--max-cost", 50)
    cli("-C", study.folder, "analyze")
    page = page_text(study.folder / "report/index.html")
    assert "gpt-5 once per item, with the provider's default sampling" in page
    assert "The token counts of gpt-5 are the provider's own" in page
    assert f"The server at {router.url.split('/')[2]}, not OpenRouter" in page
    assert not re.search(r"\breal\b|through OpenRouter|so are the models", page)
