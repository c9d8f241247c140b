"""The network: for each 8 px cell, whether a cross is centred there, and its nine points."""

import torch
from torch import Tensor, nn

from aoi_inference.fitting import convolution_block

STRIDE_PX = 8
_REACH_PX = 24


def cell_middles_px(cells: Tensor) -> Tensor:
    """By row and column, x and y. `cells` are N x rows x columns, and perhaps more."""
    rows, columns = (torch.arange(side, device=cells.device) for side in cells.shape[1:3])
    return STRIDE_PX * torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)


class NinePointNetwork(nn.Module):
    """Points are regressed from each cell, not from the whole picture by a dense layer.

    So the network need not learn every position apart, and can answer "none" or "several".
    """

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            convolution_block(1, 8, stride=2),
            convolution_block(8, 16, stride=2),
            convolution_block(16, 16),
            convolution_block(16, 32, stride=2),
            convolution_block(32, 32),
            convolution_block(32, 32, dilation=2),
            convolution_block(32, 32, dilation=4),
            convolution_block(32, 32),
            nn.Conv2d(32, 19, 1),
        )

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        """Logits as N x rows x columns, and points in pixels as that x 9 x 2."""
        cells = self.layers(picture).permute(0, 2, 3, 1)
        middles = cell_middles_px(cells)
        offsets = _REACH_PX * cells[..., 1:].unflatten(-1, (9, 2))
        return cells[..., 0] - 4, middles[:, :, None] + offsets


class CrossProbability(nn.Module):
    """The network as it is exported."""

    def __init__(self, network: NinePointNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        logits, points = self.network(picture)
        return logits.sigmoid(), points
