"""Loads a model onto the best device, in a precision that fits it."""

from typing import Any

import torch
import transformers

from studydb.errors import StudyError
from studydb.settings.models import Model
from thinkcost.harness.backends.transformers.linear import cpu_has_bfloat16
from thinkcost.harness.backends.transformers.memory import memory_bytes

FLOAT32_SHARE = 0.4  # of the device's memory, for the weights
CACHE_SHARE = 0.25  # of the memory that the weights leave
SMALL_MODEL = 10**9  # parameters; a CPU runs a larger model faster in bfloat16 than in float32

Network = Any  # a transformers `PreTrainedModel`, whose attributes differ with the architecture


def load(model: Model, source: str) -> Network:
    transformers.logging.disable_progress_bar()
    options: dict[str, Any] = dict(model.options)
    best = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    device = torch.device(options.pop("device", best))
    origin = {"revision": model.revision, "trust_remote_code": model.trust_remote_code}
    if "dtype" not in options:
        options["dtype"] = _choose_precision(source, origin | options, device)
    # Straight onto the device, which may hold more than the machine's own memory does.
    options.setdefault("device_map", device)
    return transformers.AutoModelForCausalLM.from_pretrained(source, **origin, **options)


def _choose_precision(source: str, options: dict[str, Any], device: torch.device) -> str:
    """Choose float32, in which a reply hardly depends on its batch, unless it is large or slow."""
    config = transformers.AutoConfig.from_pretrained(source, **options)
    if getattr(config, "quantization_config", None):
        return "auto"
    with torch.device("meta"):  # only to count the weights
        parameters = transformers.AutoModelForCausalLM.from_config(
            config, trust_remote_code=options["trust_remote_code"]
        ).num_parameters()
    memory = memory_bytes(device)
    if 2 * parameters > memory and "device_map" not in options:
        raise StudyError(
            f"The weights of {source} take {2 * parameters / 1e9:.1f} GB, and only "
            f"{memory / 1e9:.1f} GB of {device.type.upper()} memory may be used here. Choose a "
            'smaller model or a server, or spread it with `options = { device_map = "auto" }`.'
        )
    is_bfloat16_faster = device.type == "cpu" and (cpu_has_bfloat16() or parameters > SMALL_MODEL)
    if config.dtype == torch.bfloat16 and is_bfloat16_faster:
        return "bfloat16"
    if 4 * parameters <= FLOAT32_SHARE * memory:
        return "float32"
    return "float16" if config.dtype == torch.float16 else "bfloat16"


def cache_tokens(network: Network) -> int:
    """Work out how many tokens' keys and values a batch may hold."""
    config = network.config.get_text_config()
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    token_bytes = 2 * config.num_hidden_layers * heads * size * network.dtype.itemsize
    weights = sum(w.nbytes for w in network.parameters() if w.device == network.device)
    room = (memory_bytes(network.device) - weights) * CACHE_SHARE
    if network.device.type == "cuda":  # other programs may be using it too
        room = min(room, torch.cuda.mem_get_info(network.device)[0] / 2)
    return max(1, int(room / token_bytes))
