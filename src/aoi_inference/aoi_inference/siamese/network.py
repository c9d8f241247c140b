"""The network: a shared encoder, differences that forgive a slip, and a decoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from aoi_inference.fitting import convolution_block as _block

FINE, MIDDLE, DEEP = 16, 32, 64
"""Channels at a half, a quarter and an eighth of the resolution."""


def cosine_distance(a: Tensor, b: Tensor) -> Tensor:
    a, b = a.float(), b.float()
    norms = ((a * a).sum(1, keepdim=True) * (b * b).sum(1, keepdim=True) + 1e-6).sqrt()
    return 1 - (a * b).sum(1, keepdim=True) / norms


def _mixer(inputs: int, outputs: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _unmatched(golden: Tensor, found: Tensor) -> list[Tensor]:
    """What each has that the other lacks, there and one cell to any side."""
    return [
        (a - functional.max_pool2d(b, 3, 1, 1)).relu()
        for a, b in ((golden, found), (found, golden))
    ]


class _Heeding(nn.Module):
    """Scales and offsets features by how much good boards vary there. At first it does neither."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gain, self.offset = (nn.Conv2d(FINE, channels, 1, bias=False) for _ in range(2))
        for layer in (self.gain, self.offset):
            nn.init.zeros_(layer.weight)

    def forward(self, features: Tensor, variation: Tensor) -> Tensor:
        return features * (2 * self.gain(variation).sigmoid()) + self.offset(variation)


class SiameseNetwork(nn.Module):
    """Takes batches of RGB levels from 0 to 255, with sides that are multiples of eight.

    The deepest level sees about 130 px, a whole small part with its pads. The decoder also gets
    the finer levels' differences, because a mouse bite is smaller than one deep cell.
    """

    def __init__(self, classes: int = 1) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            [
                _block(3, FINE, stride=2),
                nn.Sequential(_block(FINE, MIDDLE, stride=2), _block(MIDDLE, MIDDLE)),
                _block(MIDDLE, DEEP, stride=2),
            ]
        )
        self.middle = _mixer(4 * MIDDLE, MIDDLE)
        self.down = _block(MIDDLE, DEEP, stride=2)
        self.fuse = _mixer(4 * DEEP + 1, DEEP)
        self.context = nn.ModuleList([_block(DEEP, DEEP, dilation=n) for n in (1, 2, 3)])
        self.up = _mixer(DEEP, MIDDLE)
        self.refine = nn.Sequential(_block(MIDDLE, MIDDLE), _mixer(MIDDLE, FINE))
        self.fine = _mixer(FINE, FINE)
        self.variation = nn.Sequential(nn.AvgPool2d(4), _block(3, FINE))
        self.heed = nn.ModuleList([_Heeding(channels) for channels in (MIDDLE, DEEP)])
        self.defect = nn.Conv2d(FINE, 1, 3, padding=1)
        self.kind = nn.Conv2d(DEEP, classes, 1)
        assert self.defect.bias is not None
        nn.init.constant_(self.defect.bias, -3)

    def forward(
        self, golden: Tensor, found: Tensor, variation: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Log-odds of a defect at half resolution; class logits and cosine distance per cell."""
        x, levels = torch.cat([golden, found]) / 64 - 1.5, []
        for layer in self.encoder:
            x = layer(x)
            levels.append(x.chunk(2))
        (g0, f0), (g1, f1), (g2, f2) = levels
        distance = cosine_distance(g2, f2)
        middle = self.middle(torch.cat([f1, (g1 - f1).abs(), *_unmatched(g1, f1)], 1))
        varies = self.variation((variation + 1).log())
        middle = self.heed[0](middle, varies)
        fused = [g2, f2, (g2 - f2).abs(), self.down(middle), distance.to(g2.dtype)]
        deep = self.heed[1](self.fuse(torch.cat(fused, 1)), functional.avg_pool2d(varies, 2))
        for layer in self.context:
            deep = deep + layer(deep)
        x = self.refine(middle + functional.interpolate(self.up(deep), scale_factor=2.0))
        x = functional.interpolate(x, scale_factor=2.0) + self.fine((g0 - f0).abs())
        return self.defect(x)[:, 0], self.kind(deep), distance


class Exported(nn.Module):
    """The network as it is run: 8-bit crops in; log-odds per pixel, class shares per cell out."""

    def __init__(self, network: SiameseNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, golden: Tensor, found: Tensor, variation: Tensor) -> tuple[Tensor, Tensor]:
        crops = (crop.float().permute(0, 3, 1, 2) for crop in (golden, found, variation))
        log_odds, kinds, _ = self.network(*crops)
        whole = functional.interpolate(log_odds[:, None], scale_factor=2.0, mode="bilinear")
        return whole[:, 0], kinds.softmax(1).permute(0, 2, 3, 1)
