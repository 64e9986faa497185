"""Closed models: one command adds them, and their counts and bills are the true ones."""

import json

import pytest
from sqlalchemy import update

import thinkcost
from studydb import frames
from studydb.db import log, tables
from studydb.design.items import main_items
from studydb.errors import StudyError
from studydb.models import panel, samples
from studydb.models.replies import Completion
from studydb.settings.models import Model
from tests.harness.conftest import Lab, Panel
from tests.harness.makers import CLOSED, SUMMARY, difficulty, maker_of
from tests.harness.openrouter import schema
from tests.harness.server import completion
from tests.harness.test_scenarios import FORTY, generate, measured, reported, serve
from thinkcost.harness.backends.server.probe import by_host

GPT, ASKED_GPT, CLAUDE, GEMINI = CLOSED
HIDDEN = {"completion_tokens": 1205} | reported(1200)


def true_counts(study, name, model_id):
    with study.read() as db:
        prompts = {item.item_id: panel.prompt(study, name, item) for item in main_items(db)}
    return {item: CLOSED[model_id].thinking_tokens(prompt) for item, prompt in prompts.items()}


def stored_counts(study, name):
    found = frames.load_samples(study).query("model == @name")
    return dict(zip(found["item_id"], found["thinking_tokens"], strict=True))


def logged_dollars(study):
    with study.read() as db:
        return sum(entry.detail["dollars"] for entry in log.entries(db, "run"))


def alignments(lab, name):
    """Each model's, with participants who are slow where the model `name` finds an item hard."""
    with lab.study.read() as db:
        needs = {i.item_id: difficulty(panel.prompt(lab.study, name, i)) for i in main_items(db)}
    rows = [
        f"p{person},{item},{2000 + 2 * need + (need * (person + 3)) % 900},{'AB'[need % 2]}"
        for person in range(8)
        for item, need in needs.items()
    ]
    path = lab.study.folder / "trials.csv"
    path.write_text("\n".join(["participant_id,item_id,rt_ms,choice", *rows]))
    lab("import", "humans", path)
    with thinkcost.open(lab.study.folder) as study:
        return study.analyze().tables["alignment"].query("method == 'robust'").set_index("model")


def test_a_panel_of_open_and_closed_models_runs_to_a_report(make_study, cli, router):
    lab = Panel(make_study(blocks=1, block_size=30), cli)
    router.validator = schema("ChatRequest")
    ids = "qwen/qwen3-32b", "openai/gpt-oss-20b", GPT, CLAUDE, GEMINI
    assert lab("models", "add", *ids, "--via", "openrouter").count("provider's own") == 3
    lab("run", "--max-cost", "20")
    assert [p.wanted - p.done for p in samples.progress(lab.study)] == [0] * 5
    closed = {"gpt-5": GPT, "claude-opus-4-8": CLAUDE, "gemini-3-6-flash": GEMINI}
    for name, model_id in closed.items():
        assert stored_counts(lab.study, name) == true_counts(lab.study, name, model_id)
    assert 0 in stored_counts(lab.study, "claude-opus-4-8").values()
    assert not any(
        "temperature" in sent for sent in router.server.requests if sent["model"] in CLOSED
    )
    found = frames.load(lab.study)
    assert found.samples["cost"].sum() == pytest.approx(router.billed)
    assert logged_dollars(lab.study) == pytest.approx(router.billed)
    assert set(found.samples["address"]) == {f"127.0.0.1:{router.server.server_port}"}
    assert found.versions["main"].all()

    rows = alignments(lab, "gpt-5")
    assert set(rows.index) == {*lab.models, "ensemble"}
    assert (rows["n_items"] == 30).all()
    assert (rows.loc[list(closed), "r"] > 0.7).all()
    assert set(rows.loc[list(closed), "verdict"]) == {"positive"}
    assert rows["verdict"].notna().all()


@pytest.mark.parametrize("model_id", [GPT, ASKED_GPT, GEMINI])
def test_a_makers_own_address_gives_the_true_count_and_bill(panel_lab, model_id):
    price = CLOSED[model_id].price
    prices = "--set", f"input_price={price / 4}", "--set", f"output_price={price}"
    with maker_of(model_id) as server:
        panel_lab("models", "add", model_id.partition("/")[2], "--via", server.url, *prices)
        panel_lab("run", "--max-cost", "5")
    [(name, model)] = panel_lab.models.items()
    assert len(server.requests) == 2  # none was refused
    assert stored_counts(panel_lab.study, name) == true_counts(panel_lab.study, name, model_id)
    assert logged_dollars(panel_lab.study) == pytest.approx(sum(server.bills))
    spec = panel.version(panel_lab.study, name, model.main).spec
    assert spec.get("effort") == server.requests[0].get("reasoning_effort")
    assert "temperature" not in spec


def test_a_closed_model_under_another_name_learns_the_name_of_the_cap(make_lab):
    with maker_of(GPT) as server:
        lab = make_lab(backend="openai", model="ours", trace="hidden", base_url=server.url)
        assert "6 answered" in lab("run")
    assert server.requests[-1]["max_completion_tokens"] == 32_768


def test_anthropics_own_address_gives_no_count_and_so_little_is_bought(make_lab):
    with maker_of(CLAUDE) as server:
        conditions = {"default": {"runs": 10}}
        settings = {"model": "claude-opus-4-8", "trace": "hidden", "conditions": conditions}
        lab = make_lab(backend="openai", base_url=server.url, **settings)
        assert "such as through OpenRouter" in lab("run", fails=True)
    assert len(server.requests) < 8
    with pytest.raises(StudyError, match="--via openrouter"):
        by_host(lab.study.settings.models["m"], "https://api.anthropic.com/v1")


def test_a_known_service_gets_its_own_key_and_no_other_does(panel_lab, server):
    said = panel_lab("models", "add", "gpt-5", "--via", "https://api.openai.com/v1")
    assert "as OPENAI_API_KEY" in said
    assert "The price of gpt-5 is unknown" in said
    panel_lab("models", "add", "o3", "--via", server.url)
    assert [model.key_name for model in panel_lab.models.values()] == ["OPENAI_API_KEY", None]
    deepseek = "deepseek-reasoner", "--trace", "think", "--via", "https://api.deepseek.com/v1"
    assert "main condition, `default`" in panel_lab("models", "add", *deepseek)


def test_an_entry_that_worked_round_greedy_has_a_verdict_and_nothing_pending(
    make_study, cli, router
):
    warm = {"warm": {"temperature": 1}}
    entry = {"backend": "openai", "model": GPT, "provider": "openai", "trace": "think"}
    lab = Lab(make_study(blocks=1, block_size=30), cli, **entry, conditions=warm)
    lab("run", "--condition", "warm")
    assert [(p.condition, p.wanted - p.done) for p in samples.progress(lab.study)] == [("warm", 0)]
    assert stored_counts(lab.study, "m") == true_counts(lab.study, "m", GPT)
    assert alignments(lab, "m").loc["m", "verdict"] == "positive"
    lab.set(trace="hidden")
    assert "nothing is pending" in lab("run")


@pytest.mark.parametrize(
    ("model_id", "settings", "said"),
    [
        (CLAUDE, {"trace": "think"}, 'set `main_condition = "default"`'),
        (GEMINI, {"conditions": {"cool": {"temperature": 0.2}}}, "refuses or ignores"),
        (GEMINI, {"conditions": {"some": {"effort": "medium"}}}, "can't give"),
    ],
)
def test_what_a_closed_model_would_ignore_is_refused(make_lab, router, model_id, settings, said):
    entry = {"model": model_id, "provider": CLOSED[model_id].maker, "trace": "hidden"} | settings
    assert said in make_lab(backend="openai", **entry)("run", fails=True)
    assert not router.server.requests


@pytest.mark.parametrize("trace", ["think", "harmony", "hidden", "none"])
@pytest.mark.parametrize("tokenizer", ["plain", None])
def test_a_summary_is_never_counted_whatever_the_settings(make_reader, trace, tokenizer):
    reading = serve(make_reader(trace, tokenizer), reasoning=SUMMARY, usage=HIDDEN)
    count = 1204 if trace == "none" else 1200  # with no trace, all but the end token counts
    assert (*measured(reading), reading.count_source) == ("answered", "B", count, "provider")


@pytest.mark.parametrize(
    ("model", "details"), [("gpt-5", None), ("ours", [{"type": "reasoning.summary"}])]
)
def test_a_summary_as_long_as_the_thinking_is_known_by_its_model_or_label(
    make_reader, model, details
):
    reply = {"reasoning": FORTY, "reasoning_details": details, "usage": reported(33)}
    assert serve(make_reader(model=model), **reply).thinking_tokens == 33


@pytest.mark.parametrize(
    ("model", "trace", "usage", "count"),
    [
        ("ours", "hidden", {"completion_tokens": 4} | reported(0), 0),
        ("ours", "think", {"completion_tokens": 4} | reported(0), 0),
        ("gemini-3", "hidden", {"completion_tokens": 4, "total_tokens": 104}, 0),
        ("claude-5", "hidden", {"completion_tokens": 60, "total_tokens": 160}, None),
        ("ours", "hidden", {"completion_tokens": 1205} | reported(0), None),
        ("ours", "hidden", {"completion_tokens": 1205} | reported(11), None),
    ],
)
def test_a_providers_count_stands_if_it_adds_up_even_at_zero(
    make_reader, model, trace, usage, count
):
    assert serve(make_reader(trace, model=model), usage=usage).thinking_tokens == count


@pytest.mark.parametrize("text", ["[THINK]hmm[/THINK]Answer: A", f"{FORTY * 2} Answer: A"])
def test_thinking_that_is_not_marked_as_expected_is_no_count_of_zero(make_reader, text):
    reader = make_reader()
    assert measured(generate(reader, text)) == ("answered", "A", None)
    assert serve(reader, text, usage=reported(0)).thinking_tokens is None


def test_a_summary_that_an_earlier_release_counted_is_counted_afresh(lab, server):
    server.answer = lambda _: completion(reasoning=SUMMARY, usage=HIDDEN)
    lab("run")
    old_reader = f"think/2 {lab.study.settings.models['m'].tokenizer}"
    as_then = {"reader": old_reader, "thinking_tokens": 11, "count_source": "tokenizer"}
    with lab.study.write() as db:
        db.execute(update(tables.samples).values(as_then))
    assert "read 6 replies; 6 changed" in lab("migrate")
    assert {(row.thinking_tokens, row.count_source) for row in lab.rows()} == {(1200, "provider")}
    assert "nothing is pending" in lab("run")
    assert len(server.requests) == 6


def test_a_closed_model_that_has_left_study_toml_keeps_its_providers_count(make_lab, router):
    lab = make_lab(backend="openai", model=GPT, provider="openai", trace="think")
    lab.set(main_condition="default")
    router.server.answer = lambda _: completion(reasoning=FORTY, usage=reported(33))
    lab("run")
    lab.set(model=CLAUDE)
    assert "0 changed" in lab("traces", "reread")
    assert {(row.thinking_tokens, row.count_source) for row in lab.rows()} == {(33, "provider")}


def test_a_price_that_left_out_geminis_thinking_is_put_right_on_upgrade(lab, server):
    lab.set(input_price=0, output_price=10)
    server.answer = lambda _: completion(usage={"completion_tokens": 4, "total_tokens": 1304})
    lab("run")
    as_then = {"reader": "think/2", "thinking_tokens": None, "generated_tokens": 4, "cost": 4e-5}
    with lab.study.write() as db:
        db.execute(update(tables.samples).values(as_then))
    lab("migrate")
    assert {(row.thinking_tokens, row.cost) for row in lab.rows()} == {(1200, 0.01204)}


def test_answers_are_read_afresh_even_where_the_tokenizer_is_out_of_reach(lab):
    lab("run")
    counts = [row.thinking_tokens for row in lab.rows()]
    with lab.study.write() as db:
        as_then = {"reader": "think/2 gone", "status": "unparsed", "choice": None}
        db.execute(update(tables.samples).values(as_then))
    lab.set(tokenizer="./gone")
    assert "6 changed. Only their answers were read" in lab("migrate")
    assert list(map(measured, lab.rows())) == [("answered", "B", count) for count in counts]


def test_other_markers_stop_the_run_until_they_are_named_and_then_count(lab, server):
    lab.set(conditions={"warm": {"temperature": 1, "runs": 9}})
    server.answer = lambda _: completion(f"[THINK].{FORTY}[/THINK]Answer: B")
    assert 'set trace_markers = ["[THINK]", "[/THINK]"]' in lab("run", fails=True)
    assert len(server.requests) < 8
    lab.set(trace_markers=["[THINK]", "[/THINK]"])
    lab("run")
    assert [measured(row) for row in lab.rows()] == [("answered", "B", 41)] * 60
    assert len(server.requests) == 60


def test_named_markers_are_found_among_token_ids_too(make_reader):
    reader = make_reader(trace_markers=["<|start|>", "<|end|>"])
    reading = generate(reader, f"<|start|>{FORTY}<|end|>B")
    assert (*measured(reading), reading.count_source) == ("answered", "B", 40, "ids")


def test_an_experiment_takes_the_sampling_of_the_main_condition():
    conditions = {"sampled": {"runs": 4}, "off": {"thinking": False}}
    entry = {"model": "Qwen/Qwen3-32B", "main_condition": "sampled", "conditions": conditions}
    model = Model(backend="vllm", **entry)
    assert list(model.all_conditions) == ["sampled", "off"]
    assert model.sampling("off") == model.sampling("sampled").model_copy(update={"thinking": False})


def test_a_reply_of_the_responses_api_is_read_like_any_other():
    output = [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": SUMMARY}]},
        {"type": "message", "content": [{"type": "output_text", "text": "Answer: B"}]},
    ]
    usage = {"input_tokens": 9, "output_tokens_details": {"reasoning_tokens": 1200}}
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    reply = Completion.of(json.loads(json.dumps({"output": output, "usage": usage} | cut)))
    assert (reply.answer, reply.reasoning, reply.finish) == ("Answer: B", None, "length")
    assert (reply.usage.prompt_tokens, reply.usage.reasoning_tokens) == (9, 1200)
