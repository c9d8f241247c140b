"""Small pictures of the scan in progress: the camera's last window, and the board filling in."""

from collections.abc import Sequence

import numpy as np

from aoi_core.desk.live import GetStatus, Piece, Scanning
from aoi_core.geometry import Array, Box, resizing
from aoi_core.images import encode_image, resampled, shrunk
from aoi_core.scan import Window

CAMERA_PX, BOARD_PX, QUALITY = 800, 1200, 80


class Preview:
    def __init__(self) -> None:
        self.frame, self._camera = 0, b""
        self._scan: tuple[str, Sequence[Window], Box, list[Piece]] | None = None

    def begin(self, scan_id: str, windows: Sequence[Window]) -> None:
        board = Box.around(np.vstack([window.core.corners for window in windows]))
        self._scan = scan_id, windows, board, []

    def add(self, scan_id: str, index: int, image: Array) -> None:
        small, small_from_image = shrunk(image, CAMERA_PX)
        self._camera, self.frame = encode_image(small, ".jpg", quality=QUALITY), self.frame + 1
        if not self._scan or self._scan[0] != scan_id:
            return
        _, windows, board, pieces = self._scan
        window, shrink = windows[index], max(1.0, max(board.size) / BOARD_PX)
        if shrink > 2 * max(image.shape) / CAMERA_PX:
            small, small_from_image = shrunk(image, round(1.5 * max(image.shape) / shrink))
        where = Box(*np.round(np.divide(window.core, shrink)).astype(int).tolist())
        small_from_page = small_from_image @ window.image_from_board @ resizing(shrink, shrink)
        if where.area:
            file = encode_image(resampled(small, small_from_page, where), ".jpg", quality=QUALITY)
            pieces.append(Piece(core=window.core.moved(-board.x0, -board.y0), jpeg=file))

    def news(self, request: GetStatus) -> dict[str, object]:
        """For a `Status`."""
        news: dict[str, object] = {"frame": self.frame}
        news["camera"] = b"" if request.frame_seen == news["frame"] else self._camera
        if self._scan:
            scan_id, windows, board, pieces = self._scan
            news["scanning"] = Scanning(
                scan_id=scan_id,
                size=board.size,
                cores=[window.core.within(board) for window in windows],
                pieces=pieces[request.pieces_seen * (request.scan_seen == scan_id) :],
            )
        return news
