"""The network: a shared encoder, a cosine difference map, and a decoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from aoi_inference.fitting import convolution_block as _block

ENCODER_WIDTHS = (12, 24, 40, 64)
DECODER_WIDTHS = (64, 32, 16)


def cosine_distance(a: Tensor, b: Tensor) -> Tensor:
    a, b = a.float(), b.float()
    norms = ((a * a).sum(1, keepdim=True) * (b * b).sum(1, keepdim=True) + 1e-6).sqrt()
    return 1 - (a * b).sum(1, keepdim=True) / norms


class SiameseNetwork(nn.Module):
    """Takes batches of RGB levels from 0 to 255, with sides that are multiples of eight.

    The deepest level fuses both feature maps with their cosine distance. The decoder also gets
    each finer level's feature difference, because a mouse bite is smaller than one deep cell.
    """

    def __init__(self) -> None:
        super().__init__()
        e0, e1, e2, e3 = ENCODER_WIDTHS
        d3, d2, d1 = DECODER_WIDTHS
        self.encoder = nn.ModuleList(
            [_block(3, e0), _block(e0, e1), _block(e1, e2), _block(e2, e3)]
        )
        self.decoder = nn.ModuleList(
            [
                _block(3 * e3 + 1, d3),
                _block(d3 + e2, d2),
                _block(d2 + e1, d1),
                nn.Conv2d(d1 + e0, 2, 3, padding=1),
            ]
        )

    def forward(self, golden: Tensor, found: Tensor) -> tuple[Tensor, Tensor]:
        """Logits of good and defective per pixel, and the cosine distance per deep cell."""
        levels = zip(self._encode(golden), self._encode(found), strict=True)
        *finer, (deep_golden, deep_found) = levels
        distance = cosine_distance(deep_golden, deep_found)
        fused = [deep_golden, deep_found, (deep_golden - deep_found).abs()]
        x = self.decoder[0](torch.cat([*fused, distance.to(deep_golden.dtype)], 1))
        for layer, (a, b) in zip(list(self.decoder)[1:], reversed(finer), strict=True):
            x = layer(torch.cat([functional.interpolate(x, scale_factor=2.0), (a - b).abs()], 1))
        return x, distance

    def _encode(self, image: Tensor) -> list[Tensor]:
        levels = [self.encoder[0](image / 64 - 1.5)]
        for layer in list(self.encoder)[1:]:
            levels.append(layer(functional.max_pool2d(levels[-1], 2)))
        return levels


class DefectProbability(nn.Module):
    """The network as it is exported: 8-bit crops in, softmax out."""

    def __init__(self, network: SiameseNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, golden: Tensor, found: Tensor) -> Tensor:
        logits, _ = self.network(*(crop.float().permute(0, 3, 1, 2) for crop in (golden, found)))
        return logits.softmax(1)[:, 1]
