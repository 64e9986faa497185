"""Linear layers that suit the CPU. Products with the weights are most of a model's work.

Each lays its weights out once for a library that comes with torch. No weight changes its value,
and a row rounds alike in any batch.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import filterfalse
from typing import Any

import torch
from torch.ao.nn.quantized import dynamic


def cpu_has_bfloat16() -> bool:
    """Say whether torch multiplies in bfloat16 here. Most laptops, with AVX2, only emulate it."""
    uses_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return uses_avx512 and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def cpu_has_fbgemm() -> bool:
    """Say whether torch's FBGEMM library runs here. It needs an x86 CPU with AVX2."""
    libraries = torch.backends.quantized
    return libraries.engine == "x86" and "fbgemm" in libraries.supported_engines


def replace_layers(network: Any) -> None:
    """Put faster layers in place of the half-precision ones on the CPU."""
    is_native = network.dtype == torch.bfloat16 and cpu_has_bfloat16()
    names = [name for name, layer in network.named_modules() if _is_replaceable(layer)]
    if not names or not (is_native or cpu_has_fbgemm()):
        return
    # A file of weights stays in memory for as long as any of them is used in place.
    for module in filterfalse(_is_replaceable, network.modules()):
        for weight in module.parameters(recurse=False):
            weight.data = weight.data.clone()

    def replace(name: str) -> None:
        layer = network.get_submodule(name)
        network.set_submodule(name, (ReorderedLinear if is_native else WideningLinear)(layer))

    # The last layer is much the largest, so it is laid out while there is the most room.
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        list(pool.map(replace, names[-1:] + names[:-1]))


def _is_replaceable(layer: Any) -> bool:
    # accelerate puts a `forward` of its own on a layer that it moves between devices.
    if type(layer) is not torch.nn.Linear or "forward" in vars(layer):
        return False
    return bool(layer.weight.device.type == "cpu" and layer.weight.dtype.itemsize == 2)


class WideningLinear(torch.nn.Module):  # type: ignore[misc]  # torch's types aren't read
    """Keeps the weights in float16, which FBGEMM widens to float32 as it multiplies.

    torch also adds up in float32 and rounds at the end, so the precision is the same as its own.
    """

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.bias, self._dtype = layer.bias, layer.weight.dtype
        weight = layer.weight.detach().float()
        # float16 has more digits than bfloat16 but less range. Once a power of two has brought the
        # largest weight to the top of that range, it holds all down to a billionth of it exactly.
        _, exponent = math.frexp(float(torch.linalg.vector_norm(weight, math.inf)))
        self._scale = 2.0 ** (15 - exponent)
        self._scaled = dynamic.Linear(1, 1, dtype=torch.float16)
        self._scaled.set_weight_bias(weight.mul_(self._scale), None)

    @cached_property
    def weight(self) -> torch.Tensor:
        """Give the weights in their usual layout, which a few architectures read themselves."""
        return (self._scaled.weight() / self._scale).to(self._dtype)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs = self._scaled(inputs.float()).div_(self._scale)
        return (outputs if self.bias is None else outputs + self.bias).to(inputs.dtype)


class ReorderedLinear(torch.nn.Module):  # type: ignore[misc]
    """Multiplies in bfloat16 with oneDNN, for which torch would lay the weights out at every step.

    torch has no public name for these two operations. They make small batches 1.4 to 1.9 times as
    fast.
    """

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.bias = layer.bias
        self._reordered = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), 64)

    @cached_property
    def weight(self) -> torch.Tensor:
        """Give the weights in their usual layout."""
        return self._reordered.to_dense()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        # A single row has a kernel of its own, which rounds differently.
        padded = rows.repeat(2, 1) if len(rows) == 1 else rows
        multiply = torch.ops.mkldnn._linear_pointwise
        outputs = multiply(padded, self._reordered, self.bias, "none", [], "")
        return outputs[: len(rows)].unflatten(0, inputs.shape[:-1])
