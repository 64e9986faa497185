"""What is known of particular models, from their own cards, chat templates and API docs."""

import re
from dataclasses import dataclass, field
from typing import Literal

Trace = Literal["think", "harmony", "hidden", "none"]
Effort = Literal["low", "medium", "high"]


@dataclass(frozen=True)
class Preset:
    hub_id: str
    openrouter_id: str | None
    parameters: float  # billions
    trace: Trace
    recommended: dict[str, float] = field(default_factory=dict)  # its makers' sampling
    opens_trace: bool = False  # its chat template ends the prompt with the opener
    effort: Effort | None = None  # its default, where it has levels


_NUCLEUS = {"temperature": 0.6, "top_p": 0.95}
_QWEN = _NUCLEUS | {"top_k": 20}
_PLAIN = {"temperature": 1.0}

PRESETS = (
    Preset("deepseek-ai/DeepSeek-R1", "deepseek/deepseek-r1", 671, "think", _NUCLEUS, True),
    Preset(
        "Qwen/Qwen3-235B-A22B-Thinking-2507",
        "qwen/qwen3-235b-a22b-thinking-2507",
        235,
        "think",
        _QWEN,
        opens_trace=True,
    ),
    Preset("Qwen/Qwen3-32B", "qwen/qwen3-32b", 32, "think", _QWEN),
    Preset("openai/gpt-oss-20b", "openai/gpt-oss-20b", 21, "harmony", _PLAIN, effort="medium"),
    Preset("openai/gpt-oss-120b", "openai/gpt-oss-120b", 117, "harmony", _PLAIN, effort="medium"),
    Preset("zai-org/GLM-4.5-Air", "z-ai/glm-4.5-air", 106, "think", _NUCLEUS),
    Preset("moonshotai/Kimi-K2-Thinking", "moonshotai/kimi-k2-thinking", 1000, "think", _PLAIN),
    Preset("deepseek-ai/DeepSeek-V3", "deepseek/deepseek-chat", 671, "none"),
    Preset("Qwen/Qwen3-0.6B", None, 0.6, "think", _QWEN),
    Preset("HuggingFaceTB/SmolLM3-3B", None, 3.1, "think", _NUCLEUS),
    Preset("HuggingFaceTB/SmolLM2-135M-Instruct", None, 0.135, "none"),
)


def find_preset(model: str) -> Preset | None:
    """Find a preset by its Hugging Face or OpenRouter id, in any letter case."""
    name = model.lower()
    return next((p for p in PRESETS if name in (p.hub_id.lower(), p.openrouter_id)), None)


# The families of reasoning models whose makers show only a summary of the thinking, or nothing.
_CLOSED = {
    "openai": r"(openai/)?(gpt-[5-9](?!.*-chat)|o[1-9]\b)",
    "anthropic": r"(anthropic/)?claude-",
    "google": r"(google/|models/)?gemini-",
}
_TAKES_TEMPERATURE = r"claude-3|gemini-[12]\."  # the older members of those families


def closed_maker(model: str) -> str | None:
    """Name the maker of a closed reasoning model from its id. Any other model gives None."""
    return next((name for name, ids in _CLOSED.items() if re.match(ids, model.lower())), None)


def has_fixed_sampling(model: str) -> bool:
    """Say whether a model refuses or ignores a temperature, even where a provider lists one."""
    return closed_maker(model) is not None and not re.search(_TAKES_TEMPERATURE, model.lower())
