import re

import pytest
from pydantic import ValidationError

from studydb.models import panel, samples
from studydb.settings import explain
from studydb.settings.models import Model
from studydb.settings.presets import PRESETS
from studydb.study import Study


def test_a_new_study_lays_out_the_papers_plan(study):
    assert study.settings.models == {}
    path = study.folder / "study.toml"
    head, plan = path.read_text().split("# [models.", 1)
    path.write_text(head + re.sub(r"(?m)^# ", "", "[models." + plan))
    with Study.open(study.folder) as switched_on:
        models = switched_on.settings.models
        runs = {(p.model, p.condition): p.wanted // 160 for p in samples.progress(switched_on)}
        spec = panel.version(switched_on, "gpt-oss-20b", "high").spec
    assert {model.model for model in models.values()} == {p.hub_id for p in PRESETS[:9]}
    sampled = {"gpt-oss-20b": 25, "qwen3-32b": 25, "deepseek-r1": 10}
    assert runs == (
        {(name, "greedy"): 1 for name in models}
        | {(name, c): n for name, n in sampled.items() for c in ("recommended", "hot")}
        | {("gpt-oss-20b", "low"): 1, ("gpt-oss-20b", "high"): 1}
    )
    assert [name for name, model in models.items() if model.thinks_aloud] == ["deepseek-v3"]
    assert spec.items() >= {"effort": "high", "parameters": 21, "engine": "vllm"}.items()


def test_a_named_temperature_drops_the_presets_filters():
    conditions = {"usual": {}, "hot": {"temperature": 2}}
    model = Model(backend="vllm", model="Qwen/Qwen3-32B", conditions=conditions)
    chosen = [model.sampling(name) for name in model.all_conditions]
    expected = [(0, 1, 0), (0.6, 0.95, 20), (2, 1, 0)]
    assert [(s.temperature, s.top_p, s.top_k) for s in chosen] == expected


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"model": "my/own"}, "`trace`"),
        ({"backend": "openai"}, "give `base_url`"),
        ({"backend": "openai", "base_url": "localhost:8000"}, "must look like"),
        ({"backend": "openai", "base_url": "http://localhost:port/v1"}, "Port"),
        ({"backend": "openai", "base_url": "https://openrouter.ai/api/v1"}, "needs a `provider`"),
        ({"conditions": {"greedy": {"temperature": 1}}}, "`greedy` has temperature 0"),
        ({"conditions": {"cold": {"temperature": 0, "runs": 5}}}, "would all be the same"),
        ({"conditions": {"hot": {"temprature": 2}}}, "unknown key"),
        ({"model": "my/own", "trace": "none", "conditions": {"x": {}}}, "needs a temperature"),
        ({"options": {"temperature": 1}}, "can't be set through `options`"),
        ({"backend": "openai", "provider": "p", "omit": ["temperature"]}, "can't be omitted"),
        ({"input_price": 1}, "give both"),
    ],
)
def test_a_faulty_model_is_explained(settings, said):
    with pytest.raises(ValidationError) as fault:
        Model.model_validate({"backend": "vllm", "model": "Qwen/Qwen3-32B"} | settings)
    assert said in explain(fault.value)


def test_parallelism_is_no_new_version_but_precision_is(make_lab):
    lab, hashes = make_lab(backend="vllm", model="Qwen/Qwen3-32B"), []
    for options in ({}, {"tensor_parallel_size": 4}, {"quantization": "fp8"}):
        lab.set(options=options)
        hashes.append(panel.version(lab.study, "m", "greedy").hash)
    assert hashes[0] == hashes[1] != hashes[2]
