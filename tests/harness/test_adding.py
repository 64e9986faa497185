"""`thinkcost models add`, and the paper's panel on the stand-in for OpenRouter."""

import time

from studydb.models import samples, saving
from tests.harness.openrouter import TROUBLES, read_endpoints, schema
from tests.harness.server import chunks
from tests.support.needs import shared_data
from tests.support.studies import configure
from thinkcost.harness.paper import PAPER
from thinkcost.harness.run import run_models


def test_the_papers_plan_is_added_beside_what_the_file_had(panel_lab):
    path = panel_lab.study.folder / "study.toml"
    before = path.read_text()
    assert "In all: 260 requests\n" in panel_lab("models", "add", "--paper", "--via", "vllm")
    assert path.read_text().startswith(before)
    models = panel_lab.models
    runs = {(p.model, p.condition): p.wanted // 2 for p in samples.progress(panel_lab.study)}
    sampled = {"gpt-oss-20b": 25, "qwen3-32b": 25, "deepseek-r1": 10}
    assert runs == (
        {(name, "greedy"): 1 for name in models}
        | {(name, c): n for name, n in sampled.items() for c in ("recommended", "hot")}
        | {("gpt-oss-20b", "low"): 1, ("gpt-oss-20b", "high"): 1}
    )
    assert [name for name, model in models.items() if model.thinks_aloud] == ["deepseek-v3"]
    assert (len(models), models["kimi-k2"].trust_remote_code) == (8, False)
    after = path.read_text()
    assert "# It needs about 805 GB: 8 × 141 GB (H200)" in after
    for candidate in PAPER:
        gpus = models[candidate.name].options.get("tensor_parallel_size", 1)
        assert gpus * candidate.gpus.each_gb >= candidate.gpus.memory_gb
    assert (
        panel_lab("models", "add", "--paper", "--via", "transformers").count("there already") == 8
    )
    assert path.read_text() == after


def test_single_models_are_added_all_or_none(panel_lab, router, dead_url):
    add = "models", "add"
    assert "no preset" in panel_lab(*add, "qwen3-32b", "my/Own.1", "--via", "vllm", fails=True)
    assert "is not openrouter" in panel_lab(*add, "qwen3-32b", "--via", "cloud", fails=True)
    unknown = "my/own", "--trace", "none", "--via", "openrouter"
    assert "has no model `my/own`" in panel_lab(*add, "qwen3-32b", *unknown, fails=True)
    for line in "conditions=3", "tokeniser=x", "model=x", "tokenizer":
        said = panel_lab(*add, "qwen3-32b", "--via", "vllm", "--set", line, fails=True)
        assert line.partition("=")[0] in said
    assert panel_lab.models == {}
    panel_lab(*add, 'my/"Own".1', "--trace", "harmony", "--via", dead_url)
    panel_lab(*add, "Qwen/Qwen3-0.6B", "--via", "transformers")
    panel_lab(*add, "qwen/qwen3-32b", "--via", "openrouter")
    assert {name: (m.backend, m.trace, m.conditions) for name, m in panel_lab.models.items()} == {
        "own-1": ("openai", "harmony", {}),
        "qwen3-0-6b": ("transformers", "think", {}),
        "qwen3-32b": ("openai", "think", {}),
    }
    assert "another model" in panel_lab(*add, "x/own-1", "--via", "vllm", fails=True)


def test_the_endpoint_is_the_most_precise_that_has_room_and_every_field_needed(panel_lab, router):
    said = panel_lab("models", "add", "--paper", "--via", "openrouter")
    assert "qwen3-32b: sound/fp8 (fp8), up to 16,384 tokens a reply, $0.2 in and $0.8 out" in said
    assert "In all: 260 requests, about $0.1" in said
    chosen = {
        name: (m.provider, m.max_tokens, m.output_price) for name, m in panel_lab.models.items()
    }
    assert chosen.pop("qwen3-32b") == ("sound/fp8", 16_384, 0.8)  # only it needs top_k
    assert set(chosen.values()) == {("plain/bf16", 32_768, 0.4)}
    said = panel_lab("run", "--dry-run")
    assert "at most" in said
    assert "kimi-k2: moonshotai/Kimi-K2-Thinking through a server" in said
    assert router.server.requests == []


def test_two_commands_run_the_panel_on_openrouters_own_list(panel_lab, router):
    router.endpoints = read_endpoints(shared_data("openrouter/endpoints.jsonl"))
    router.validator = schema("ChatRequest")
    assert router.validator
    panel_lab("models", "add", "--paper", "--via", "openrouter")
    assert {name: (m.provider, m.max_tokens) for name, m in panel_lab.models.items()} == {
        "gpt-oss-20b": ("deepinfra/bf16", 32_768),
        "gpt-oss-120b": ("deepinfra/bf16", 32_768),
        "qwen3-32b": ("nebius/base", 32_768),
        "qwen3-235b": ("deepinfra/fp8", 32_768),
        "deepseek-r1": ("novita/fp8", 16_000),
        "glm-4-5-air": ("novita/bf16", 32_768),
        "kimi-k2": ("novita/bf16", 32_768),
        "deepseek-v3": ("novita/fp8", 16_000),
    }
    panel_lab("run")
    assert [row.status for row in panel_lab.rows()] == ["answered"] * 260
    assert len(router.server.requests) == 260
    served = router.endpoints["qwen/qwen3-32b"][0]
    for chunk in chunks(router._complete(router.server.requests[0], served, "stop")):
        schema("ChatStreamChunk").validate(chunk)


def test_through_every_trouble_nothing_is_missing_and_no_dollar_uncounted(
    panel_lab, router, monkeypatch
):
    panel_lab("models", "add", "--paper", "--via", "openrouter")
    models = {n: m.model_dump(exclude_none=True) for n, m in panel_lab.models.items()}
    configure(panel_lab.study, models={n: m | {"timeout_s": 2} for n, m in models.items()})
    router.troubles = dict.fromkeys(TROUBLES, 0.04) | {"stall": 0.015}
    router.outage_s = 1.2  # 60 s, at the scale of the pauses
    save, stored, full_until = saving.save, [], []

    def fill_the_disk(*args):
        if sum(stored) > 20 and not full_until:
            full_until.append(time.monotonic() + 0.3)
        if full_until and time.monotonic() < full_until[0]:
            raise saving.CannotSaveYet("database or disk is full")
        stored.append(save(*args))

    monkeypatch.setattr(saving, "save", fill_the_disk)
    summary = run_models(panel_lab.study, max_cost=5)
    assert set(router.met) == {None, "outage", *TROUBLES}
    assert full_until
    assert [row.status for row in panel_lab.rows()] == ["answered"] * 260
    assert summary.dollars >= router.billed * (1 - 1e-9) > sum(row.cost for row in panel_lab.rows())
    assert summary.dollars - sum(m.assumed_dollars for m in summary.models) <= router.billed + 1e-9
