"""Linear layers that suit the CPU. Products with the weights are most of a model's work."""

from typing import Any

import torch
from torch.nn.functional import linear

FEW_ROWS = 3  # up to here, reading the weights takes longer than slow arithmetic does
BLOCK_WEIGHTS = 2**20  # for each thread: 4 MB in float32, which stays in the CPU's cache
TILE = 48  # the maths library works in tiles, and whole ones are a tenth faster


def cpu_has_bfloat16() -> bool:
    """Say whether torch multiplies in bfloat16 here. Most laptops, with AVX2, only emulate it."""
    uses_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return uses_avx512 and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def replace_layers(network: Any, *, may_reorder: bool) -> None:
    """Put faster layers in place of the half-precision ones on the CPU."""
    scratch = torch.empty(BLOCK_WEIGHTS * torch.get_num_threads())
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            # accelerate puts a `forward` of its own on a layer that it moves between devices.
            if type(layer) is not torch.nn.Linear or "forward" in vars(layer):
                continue
            if layer.weight.device.type != "cpu" or layer.weight.dtype.itemsize != 2:
                continue
            if layer.weight.dtype != torch.bfloat16 or not cpu_has_bfloat16():
                setattr(parent, name, WidenedLinear(layer, scratch))
            elif may_reorder:
                setattr(parent, name, ReorderedLinear(layer))
                del layer.weight  # now, so that the model is never in memory twice


class WidenedLinear(torch.nn.Module):  # type: ignore[misc]  # torch's types aren't read
    """Keeps the weights in half precision, and multiplies in float32 a block at a time.

    torch also adds up in float32 and rounds at the end, so the precision is the same as its own.
    """

    def __init__(self, layer: torch.nn.Linear, scratch: torch.Tensor) -> None:
        super().__init__()
        self.weight, self.bias, self._scratch = layer.weight, layer.bias, scratch

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        width = inputs.shape[-1]
        if inputs.numel() <= FEW_ROWS * width:
            return linear(inputs, self.weight, self.bias)
        rows = inputs.reshape(-1, width).float()
        fitting = len(self._scratch) // width
        products = [
            linear(rows, self._scratch[: block.numel()].view(block.shape).copy_(block))
            for block in self.weight.split(fitting - fitting % TILE if fitting > TILE else fitting)
        ]
        outputs = torch.cat(products, dim=1)
        if self.bias is not None:
            outputs += self.bias
        return outputs.to(inputs.dtype).view(*inputs.shape[:-1], -1)


class ReorderedLinear(torch.nn.Module):  # type: ignore[misc]
    """Lays the weights out for oneDNN once, which torch would otherwise do at every step.

    torch has no public name for these two operations. They make small batches 1.4 to 1.9 times as
    fast, and a row rounds alike in any batch.
    """

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), 64)
        self._operands = weight, layer.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.flatten(end_dim=-2)
        # A single row has a kernel of its own, which rounds differently.
        padded = rows.repeat(2, 1) if len(rows) == 1 else rows
        outputs = torch.ops.mkldnn._linear_pointwise(padded, *self._operands, "none", [], "")
        return outputs[: len(rows)].unflatten(0, inputs.shape[:-1])
