"""The panel of Arthur (2026): its models, their conditions, and the GPUs that they need."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Gpus:
    """What vLLM needs for a model: the published weights, and a fifth more for the cache."""

    memory_gb: int
    count: int
    each_gb: int = 80

    def __str__(self) -> str:
        needs = f"It needs about {self.memory_gb} GB: {self.count} × {self.each_gb} GB"
        if self.each_gb > 80:
            return f"{needs} (H200), or with 80 GB GPUs two nodes and pipeline_parallel_size = 2"
        return needs


@dataclass(frozen=True)
class Candidate:
    """A model that is to be added."""

    name: str
    model: str
    gpus: Gpus | None = None
    conditions: dict[str, dict[str, Any]] = field(default_factory=dict, compare=False)


def _sampled(runs: int) -> dict[str, dict[str, Any]]:
    return {"recommended": {"runs": runs}, "hot": {"temperature": 2, "runs": runs}}


_EFFORTS = {level: {"temperature": 0, "effort": level} for level in ("low", "high")}
PAPER = (
    Candidate("gpt-oss-20b", "openai/gpt-oss-20b", Gpus(16, 1), _sampled(25) | _EFFORTS),
    Candidate("gpt-oss-120b", "openai/gpt-oss-120b", Gpus(78, 1)),
    Candidate("qwen3-32b", "Qwen/Qwen3-32B", Gpus(79, 2), _sampled(25)),
    Candidate("qwen3-235b", "Qwen/Qwen3-235B-A22B-Thinking-2507", Gpus(564, 8)),
    Candidate("deepseek-r1", "deepseek-ai/DeepSeek-R1", Gpus(805, 8, 141), _sampled(10)),
    Candidate("glm-4-5-air", "zai-org/GLM-4.5-Air", Gpus(254, 4)),
    Candidate("kimi-k2", "moonshotai/Kimi-K2-Thinking", Gpus(713, 8, 141)),
    Candidate("deepseek-v3", "deepseek-ai/DeepSeek-V3", Gpus(805, 8, 141)),
)
