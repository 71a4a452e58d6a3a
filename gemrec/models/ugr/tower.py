"""The debiasing tower. It explains the exposure that bids bought, and is never served."""

import torch
from torch import Tensor, nn

HIDDEN = 8


class Tower(nn.Module):
    def __init__(self, *, features: int, length: int, mean_ecpm: float) -> None:
        super().__init__()
        self.mean_ecpm = mean_ecpm or 1.0
        self.from_features = nn.Linear(features, HIDDEN)
        self.from_ecpm = nn.Parameter(torch.linspace(-2, 2, HIDDEN))
        self.hidden_offsets = nn.Parameter(torch.zeros(length, HIDDEN))
        self.output = nn.Parameter(torch.zeros(HIDDEN))
        self.output_offsets = nn.Parameter(torch.zeros(length))

    def forward(self, features: Tensor, ecpm: Tensor, is_ad: Tensor) -> Tensor:
        """[requests, length, candidates] to add to the logits: 0 except for ads."""
        relative = (ecpm[is_ad] / self.mean_ecpm).clamp(min=1e-3).log().float()
        hidden = self.from_features(features[is_ad]) + relative[:, None] * self.from_ecpm
        values = (hidden[:, None] + self.hidden_offsets).relu() @ self.output + self.output_offsets
        # A bid can only buy exposure. A tower that could go below 0 would cancel, for NTP, any
        # rise that PermPO gives the ads' logits, and the served model would fill up with ads.
        # Clamping every value would end its training, so then it is 0 and keeps its gradient.
        values = values.clamp(min=0) if (values > 0).any() else values - values.detach()
        return values.new_zeros(*is_ad.shape, values.shape[1]).index_put((is_ad,), values).mT
