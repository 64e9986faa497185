"""Loads a model onto the best device, in a precision that fits it."""

import os
from typing import Any

import torch
import transformers

from studydb.settings.models import Model

# Shares of the device's memory.
FLOAT32_SHARE = 0.4
CACHE_SHARE = 0.25

Network = Any  # a transformers `PreTrainedModel`, whose attributes differ with the architecture


def load(model: Model, source: str) -> Network:
    transformers.logging.disable_progress_bar()
    options: dict[str, Any] = dict(model.options)
    best = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    device = torch.device(options.pop("device", best))
    origin = {"revision": model.revision, "trust_remote_code": model.trust_remote_code}
    if "dtype" not in options:
        options["dtype"] = _fitting_precision(source, origin | options, device)
    # Straight onto the device, which may hold more than the machine's own memory does.
    options.setdefault("device_map", device)
    return transformers.AutoModelForCausalLM.from_pretrained(source, **origin, **options)


def _fitting_precision(source: str, options: dict[str, Any], device: torch.device) -> str:
    """float32, in which a reply hardly depends on its batch, unless it is too large or slow."""
    config = transformers.AutoConfig.from_pretrained(source, **options)
    if getattr(config, "quantization_config", None):
        return "auto"
    if device.type == "cpu" and cpu_has_bfloat16() and config.dtype == torch.bfloat16:
        return "bfloat16"
    with torch.device("meta"):  # only to count the weights
        outline = transformers.AutoModelForCausalLM.from_config(
            config, trust_remote_code=options["trust_remote_code"]
        )
    if 4 * outline.num_parameters() <= FLOAT32_SHARE * _memory(device):
        return "float32"
    return "float16" if config.dtype == torch.float16 else "bfloat16"


def cpu_has_bfloat16() -> bool:
    return bool(torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported())


def cache_tokens(network: Network) -> int:
    """How many tokens' keys and values a batch may hold."""
    config = network.config.get_text_config()
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    token_bytes = 2 * config.num_hidden_layers * heads * size * network.dtype.itemsize
    memory = _memory(network.device) * CACHE_SHARE
    if network.device.type == "cuda":  # large weights may leave less
        memory = min(memory, torch.cuda.mem_get_info(network.device)[0] / 2)
    return int(memory / token_bytes)


def _memory(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
