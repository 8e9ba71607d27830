"""Matrix products that predict through oneDNN, where PyTorch would choose MKL.

MKL leaves an AMD processor's AVX-512 unused, which costs the paper's full-size model a quarter
of its rate.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

HAS_WIDE_KERNELS = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
# Smaller products do not repay oneDNN's set-up.
MIN_ROWS, MIN_PRODUCTS = 16, 4_000_000
ROW_STEP = 32  # oneDNN compiles and keeps a kernel for each shape, so there should be few


def _suits_onednn(inputs: Tensor, weight: Tensor) -> bool:
    if not HAS_WIDE_KERNELS or torch.is_grad_enabled() or torch.compiler.is_exporting():
        return False
    rows = inputs.numel() // weight.shape[1]
    is_large = rows >= MIN_ROWS and rows * weight.numel() >= MIN_PRODUCTS
    is_plain = inputs.is_cpu and inputs.dtype == weight.dtype == torch.float32
    return is_large and is_plain and not torch.is_autocast_enabled("cpu")


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if not _suits_onednn(inputs, weight):
        return functional.linear(inputs, weight, bias)
    rows = inputs.reshape(-1, weight.shape[1])
    padded = functional.pad(rows, (0, 0, 0, -len(rows) % ROW_STEP)).to_mkldnn()
    outputs = functional.linear(padded, weight, bias).to_dense()
    return outputs[: len(rows)].view(*inputs.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return linear(inputs, self.weight, self.bias)
