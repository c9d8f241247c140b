"""The unlabelled crops that a cell collects: the newest so many."""

import hashlib
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from aoi_core.revisions import new_file
from aoi_inference.incremental.crops import GOLDEN

_OURS = re.compile(r"\d{8}T\d{12}_[0-9a-f]{8}\.png")


def time_stamp() -> str:
    return datetime.now(UTC).strftime("%Y%m%dT%H%M%S%f")


def collect(folder: Path, crops: Iterable[tuple[bytes, bytes]], limit: int) -> None:
    """Takes found and golden files. Only files that it has named itself are ever deleted."""
    if not limit:
        return
    for found, golden in crops:
        (folder / GOLDEN).mkdir(parents=True, exist_ok=True)
        name = f"{time_stamp()}_{hashlib.sha256(found).hexdigest()[:8]}.png"
        for path, file in ((folder / GOLDEN / name, golden), (folder / name, found)):
            if file:
                with new_file(path) as draft:
                    draft.write_bytes(file)
    names = sorted(path.name for path in folder.glob("*.png") if _OURS.fullmatch(path.name))
    for name in names[:-limit]:
        (folder / name).unlink(missing_ok=True)
        (folder / GOLDEN / name).unlink(missing_ok=True)
