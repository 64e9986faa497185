import pytest
from pydantic import ValidationError

from studydb.models import panel
from studydb.settings import explain
from studydb.settings.models import Model


def test_another_back_ends_settings_are_kept_but_not_used(lab, server):
    lab.set(batch_size=2, options={"tensor_parallel_size": 8, "user": "lab"})
    lab("run")
    assert server.requests[0].keys() & {"tensor_parallel_size", "user", "batch_size"} == {"user"}
    lab.set(backend="vllm")
    assert not hasattr(lab.study.settings.models["m"], "base_url")


def test_a_providers_prices_are_not_charged_once_the_model_runs_here(make_lab, tiny_model):
    prices = {"input_price": 1000, "output_price": 1000}
    lab = make_lab(
        backend="transformers", model=str(tiny_model), trace="none", max_tokens=2, **prices
    )
    assert "$" not in lab("run", "--dry-run") + lab("run")
    assert [row.cost for row in lab.rows()] == [None] * 6


def test_a_named_temperature_drops_the_presets_filters():
    conditions = {"usual": {}, "hot": {"temperature": 2}, "off": {"thinking": False}}
    model = Model(backend="vllm", model="Qwen/Qwen3-32B", conditions=conditions)
    chosen = [model.sampling(name) for name in model.all_conditions]
    expected = [(0, 1, 0), (0.6, 0.95, 20), (2, 1, 0), (0, 1, 0)]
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
        ({"conditions": {"greedy": {"instructions": "a.md"}}}, "keeps the wording"),
        ({"conditions": {"x": {"thinking": False, "thinking_budget": 5}}}, "thinking is off"),
        ({"conditions": {"cold": {"temperature": 0, "runs": 5}}}, "would all be the same"),
        ({"conditions": {"hot": {"temprature": 2}}}, "unknown key"),
        ({"model": "my/own", "trace": "none", "conditions": {"x": {}}}, "needs a temperature"),
        ({"options": {"temperature": 1}}, "can't be set through `options`"),
        ({"backend": "openai", "provider": "p", "omit": ["temperature"]}, "can't be omitted"),
        ({"backend": "openai", "provider": "p", "input_price": 1}, "give both"),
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
