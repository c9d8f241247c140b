"""Stitches a grid of files."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_core.images import image_size, read_pixels
from aoi_core.scan import Progress
from aoi_core.threads import THREADS
from aoi_stitching.placement import Layout
from aoi_stitching.stitcher import OddTile, Stitcher
from aoi_stitching.subpixel import MIN_OVERLAP_PX

MAX_TILES = 20_000
MIN_OVERLAP, MAX_OVERLAP = 0.02, 0.6
REACH = 0.1
"""How far from the grid's position a neighbour is looked for, as a share of the tile."""
Grid = dict[tuple[int, int], Path]


def find_grid(folder: Path, pattern: str) -> Grid:
    """The files by row and column, in reading order. Numbers may start anywhere."""
    literals_and_fields = re.split(r"\{(row|col)(?::\w*)?\}", pattern)
    fields = literals_and_fields[1::2]
    if not fields or len(set(fields)) < len(fields) or "/" in pattern:
        raise BadInput("--pattern must be a file name with {row} or {col}, each at most once")
    expression = "".join(
        rf"(?P<{part}>[0-9]{{1,9}})" if n % 2 else re.escape(part)
        for n, part in enumerate(literals_and_fields)
    )
    grid: Grid = {}
    for path in sorted(folder.iterdir()):
        if match := re.fullmatch(expression, path.name, re.IGNORECASE):
            row, column = (int(match.groupdict().get(field, 0)) for field in ("row", "col"))
            if grid.setdefault((row, column), path) != path:
                raise BadInput(f"{grid[row, column]} and {path.name} are the same tile; remove one")
    if not grid:
        raise BadInput(f"{folder}: no file is named like {pattern}")
    rows, columns = (range(min(axis), max(axis) + 1) for axis in zip(*grid, strict=True))
    if len(rows) * len(columns) > MAX_TILES:
        raise BadInput(
            f"{folder}: {len(rows)}x{len(columns)} tiles is over the limit of {MAX_TILES}"
        )
    if missing := [place for place in product(rows, columns) if place not in grid]:
        names = ", ".join(
            _name(literals_and_fields, expression, grid, place) for place in missing[:5]
        )
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        raise BadInput(f"{folder}: missing {names}{more}")
    return dict(sorted(grid.items()))


def _name(parts: list[str], expression: str, grid: Grid, place: tuple[int, int]) -> str:
    """What a tile would be called, padded with zeros as the first one is."""
    first = re.fullmatch(expression, grid[min(grid)].name, re.IGNORECASE)
    assert first
    numbers = dict(zip(("row", "col"), place, strict=True))
    return "".join(f"{numbers[p]:0{len(first[p])}}" if n % 2 else p for n, p in enumerate(parts))


def stitch_grid(
    grid: Grid,
    out: Path,
    *,
    overlap: float,
    progress: Progress = lambda *_: None,
    warn: Callable[[str], object] = lambda _: None,
) -> Layout:
    if not MIN_OVERLAP <= overlap <= MAX_OVERLAP:
        raise BadInput(f"--overlap is a share of the tile, from {MIN_OVERLAP} to {MAX_OVERLAP}")
    paths = list(grid.values())
    if out.suffix.lower() not in (".tif", ".tiff"):
        raise BadInput(f"{out}: the mosaic is a TIFF; end its name with .tif")
    if out.exists() and any(out.samefile(path) for path in paths):
        raise BadInput(f"{out}: is one of the tiles; choose another name")
    sizes = [image_size(path) for path in paths]
    [(size, _)] = Counter(sizes).most_common(1)
    for path, other in zip(paths, sizes, strict=True):
        if other != size:
            raise BadInput(
                f"{path}: {other[0]}x{other[1]} px, but the others are {size[0]}x{size[1]}"
            )
    out.parent.mkdir(parents=True, exist_ok=True)
    expected_px = np.array(list(grid))[:, ::-1] * np.array(size) * (1 - overlap)
    with Stitcher(expected_px, out.parent, reach_px=max(16, round(REACH * max(size)))) as stitcher:
        for index, image in enumerate(_read_ahead(paths)):
            try:
                stitcher.add(index, image)
            except OddTile:
                raise BadInput(
                    f"{paths[index]} and {paths[0].name} differ in colours or bits; save them alike"
                ) from None
            progress("Placing", index + 1, len(paths))
        layout = stitcher.solve()
        if stitcher.correct_steps(layout):
            warn(f"The tiles do not overlap by {overlap:.0%}, so their true overlap was used.")
            layout = stitcher.solve()
        if inferred := len(paths) - layout.measured.sum():
            is_thin = min(size) * overlap < 1.5 * MIN_OVERLAP_PX
            cause = f"under {MIN_OVERLAP_PX} px wide" if is_thin else "blank or ambiguous"
            warn(f"{inferred} of {len(paths)} positions are inferred: their overlaps are {cause}.")
        stitcher.write(out, layout, on_row=lambda done, rows: progress("Writing", done, rows))
    return layout


def _read_ahead(paths: Sequence[Path]) -> Iterator[Array]:
    with ThreadPoolExecutor(THREADS) as pool:
        reading = deque[Future[Array]]()
        for path in paths:
            reading.append(pool.submit(read_pixels, path))
            if len(reading) > THREADS:
                yield reading.popleft().result()
        while reading:
            yield reading.popleft().result()
