"""A condition in a few words."""

from collections.abc import Mapping


def describe_condition(spec: Mapping[str, object]) -> str:
    """Describe a version's spec, as in "temperature 0.6, thinking budget 128 tokens"."""
    parts = []
    if spec.get("default_sampling"):
        parts.append("the provider's default sampling")
    if isinstance(temperature := spec.get("temperature"), int | float):
        parts.append(f"temperature {temperature:g}")
    if effort := spec.get("effort"):
        parts.append(f"{effort} effort")
    if spec.get("thinking") is False:
        parts.append("thinking off")
    if budget := spec.get("thinking_budget"):
        parts.append(f"thinking budget {budget} tokens")
    if file := spec.get("instructions"):
        parts.append(f"wording of {file}, not what participants read")
    return ", ".join(parts)
