"""Linear layers in 8 bits, which a CPU multiplies faster."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


def is_available() -> bool:
    """These kernels are deprecated in torch, and on ARM they are no faster."""
    return hasattr(torch.ops.quantized, "linear_dynamic") and torch.backends.quantized.engine in (
        "x86",
        "fbgemm",
    )


@contextmanager
def int8_layers(model: nn.Module) -> Iterator[None]:
    layers = [layer for layer in model.modules() if type(layer) is nn.Linear]
    with warnings.catch_warnings(action="ignore"):
        for layer in layers:
            vars(layer)["forward"] = _in_int8(layer)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["forward"]


def _in_int8(layer: nn.Linear) -> Callable[[Tensor], Tensor]:
    from torch.ao import quantization

    plain = nn.Linear(layer.in_features, layer.out_features, bias=False, device="meta")
    plain.weight = layer.weight
    recipe = {nn.Linear: quantization.per_channel_dynamic_qconfig}
    product = quantization.quantize_dynamic(nn.Sequential(plain), recipe, inplace=True)
    bias = torch.zeros(()) if layer.bias is None else layer.bias.detach()

    def forward(tokens: Tensor) -> Tensor:
        # Torch has one scale for the batch, so a few large values would cost all tokens their bits.
        scale = tokens.abs().amax(-1, keepdim=True).clamp_(min=1e-9)
        return torch.addcmul(bias, product(tokens / scale), scale)

    return forward
