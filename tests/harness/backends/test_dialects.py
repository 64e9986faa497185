"""What is recorded is what ran, or the run stops before it starts."""

import pytest

from studydb.errors import StudyError
from studydb.settings.models import Model
from tests.harness.server import by_seed, completion
from thinkcost.harness.backends.server.dialect import check_conditions
from thinkcost.harness.backends.server.probe import by_host

OFF = {"off": {"temperature": 0, "thinking": False}}
SHORT = {"short": {"temperature": 0, "thinking_budget": 30}}
TOP_K = {"few": {"temperature": 1, "top_k": 20}}


def refused(lab, server, said):
    """By a run and by a dry one, with none of the study's prompts sent."""
    assert said in lab("run", fails=True)
    assert said in lab("run", "--dry-run", fails=True)
    assert not any("seed" in request for request in server.requests)


def listing(owner):
    return {"data": [{"id": "stand-in:1b", "owned_by": owner}]}


@pytest.fixture
def routed(make_lab, router):
    return make_lab(backend="openai", model="Qwen/Qwen3-32B", provider="vague")


def test_openrouter_gets_its_own_id_a_pinned_provider_and_its_key(routed, router, monkeypatch):
    monkeypatch.delenv("OPENROUTER_API_KEY")
    assert "OPENROUTER_API_KEY" in routed("run", fails=True)
    assert "has no OPENROUTER_API_KEY" in routed("run", "--dry-run")
    with (routed.study.folder / ".env").open("a") as env:
        env.write(f"OPENROUTER_API_KEY={router.server.key}\n")
    routed.set(model="openai/gpt-oss-20b", conditions={"low": {"effort": "low"}})
    routed("run", "m", "--condition", "low")
    sent = router.server.requests[0]
    assert (sent["reasoning"], sent["top_k"], "min_p" in sent) == ({"effort": "low"}, 0, False)
    pin = {"order": ["vague"], "allow_fallbacks": False, "require_parameters": True}
    assert sent["provider"] == pin
    assert [row.provider for row in routed.rows()] == ["Vague"] * 6


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"provider": "nobody"}, "doesn't serve qwen/qwen3-32b today"),
        ({"provider": "sound"}, "at most 16384 tokens a reply"),
        (
            {"provider": "plain", "conditions": TOP_K},
            'provider = "sound/fp8" with max_tokens = 16384',
        ),
        ({"omit": ["top_k"], "conditions": TOP_K}, "top_k 20, which `omit` leaves out"),
        ({"conditions": {"low": {"effort": "low"}}}, "has no levels of effort"),
        ({"conditions": SHORT}, "can't keep a thinking budget"),
        ({"model": "deepseek-ai/DeepSeek-R1", "conditions": OFF}, "can't switch thinking off"),
    ],
)
def test_what_an_endpoint_cannot_do_is_refused(routed, router, settings, said):
    routed.set(**settings)
    refused(routed, router.server, said)


def test_openrouter_switches_thinking_off_and_a_missing_seed_is_said(routed, router):
    routed.set(provider="cheap/fp4", conditions=OFF | TOP_K)
    assert "takes no seed" in routed("run")
    off = [row for row in routed.rows() if row.condition == "off"]
    assert {(row.status, row.trace) for row in off} == {("answered", "")}
    assert all(row.thinking_tokens > 30 for row in off)


@pytest.mark.parametrize(
    ("owner", "route"), [("vllm", "/tokenize"), ("llamacpp", "/apply-template")]
)
def test_thinking_is_switched_off_only_where_the_servers_template_can(lab, server, owner, route):
    lab.set(conditions=OFF, options={"chat_template_kwargs": {"mine": 1}})
    server.routes = {"/v1/models": listing(owner), route: {"prompt": "the same"}}
    refused(lab, server, "its chat template has no such switch")
    server.routes[route] = lambda body: {"prompt": str(body)}
    assert "the reply has a trace" in lab("run", "--condition", "off", fails=True)
    server.answer = lambda _: completion("word Answer: B")
    assert "6 answered" in lab("run", "--condition", "off")
    assert server.requests[-1]["chat_template_kwargs"].items() > {"enable_thinking": False}.items()
    assert server.requests[-1]["chat_template_kwargs"]["mine"] == 1


def test_a_budget_is_refused_on_vllms_server_where_a_model_may_reason_on(lab, server):
    lab.set(conditions=SHORT)
    server.routes["/v1/models"] = listing("vllm")
    refused(lab, server, "a server can't keep a thinking budget")


def test_vllm_must_serve_the_model(lab, server):
    lab.set(model="stand-in:2b")
    server.routes["/v1/models"] = listing("vllm")
    refused(lab, server, "serves stand-in:1b, and not stand-in:2b")


def test_ollama_runs_only_what_its_modelfile_agrees_with(lab, server):
    shown = {"parameters": 'stop    "<end>"\ntop_k    20'}
    server.routes = {
        "/v1/models": listing("library"),
        "/": b"Ollama is running",
        "/api/show": shown,
    }
    assert "6 answered" in lab("run")
    server.requests.clear()
    lab.set(conditions={"hot": {"temperature": 2}})
    refused(lab, server, "top_k 0, and Ollama applies 20")
    lab.set(conditions=TOP_K)
    shown["parameters"] += "\nrepeat_penalty   1.1"
    refused(lab, server, "repetition_penalty 1, and Ollama applies 1.1")
    shown["parameters"] = "top_k 20"
    assert "6 answered" in lab("run")


@pytest.mark.parametrize("conditions", [{}, TOP_K])
def test_a_field_that_an_unknown_server_refuses_is_dropped_unless_needed(lab, server, conditions):
    def strictly(body):
        unknown = body.keys() & {"top_k", "min_p", "samplers", "return_token_ids"}
        if not unknown:
            return by_seed(body)
        return 400, {"error": {"message": f"property '{min(unknown)}' is unsupported"}}, {}

    lab.set(conditions=conditions)
    server.answer = strictly
    said = lab("run", fails=bool(conditions))
    assert ("it has top_k 20, which" if conditions else "6 answered") in said
    assert len(lab.rows()) == (0 if conditions else 6)


@pytest.mark.parametrize(
    ("host", "said"), [("api.groq.com", "top_k 20"), ("api.deepseek.com", "temperature 0")]
)
def test_known_services_are_judged_without_asking(host, said):
    model = Model(backend="openai", model="m", trace="think", provider="p", conditions=TOP_K)
    samplings = {name: model.sampling(name) for name in model.all_conditions}
    with pytest.raises(StudyError, match=said):
        check_conditions(model, by_host(model, f"https://{host}/v1"), samplings)


def test_a_gateway_to_openrouter_need_not_list_endpoints(lab, server, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "sk-or")
    lab.set(provider="sound")
    assert "6 answered" in lab("run")
    assert server.requests[0]["provider"]["require_parameters"]


def test_lm_studio_gets_its_own_name_for_the_penalty_and_no_effort(lab, server):
    server.routes["/v1/models"] = listing("organization_owner")
    lab.set(conditions={"high": {"temperature": 0, "effort": "high"}})
    refused(lab, server, "LM Studio can't give stand-in:1b high effort")
    lab.set(conditions={})
    lab("run")
    assert server.requests[0]["repeat_penalty"] == 1
