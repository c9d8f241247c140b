"""What is kept and for how long: the cache of pictures, the archive, retention, and the disk."""

import shutil
import time
from collections.abc import Iterable
from pathlib import Path

import sqlalchemy as sql

from aoi_cell.records import tables as t
from aoi_cell.records.pictures import picture_file
from aoi_cell.records.store import Records
from aoi_core.desk.live import Disk
from aoi_core.errors import NotReady
from aoi_core.files import link_or_copy

GB = 10**9
DAY_S, RATE_DAYS, LEAST_SPAN_S = 86400, 7, 60
EXPIRED_AT_ONCE = 20


def free_bytes(folder: Path) -> int:
    folder = folder.absolute()
    return shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists())).free


def cached_pictures(cache: Path) -> list[Path]:
    """Oldest first."""
    return sorted(cache.glob("[0-9a-f]" * 32 + ".tif"), key=lambda path: path.stat().st_mtime_ns)


def make_room(cache: Path, others: Iterable[Path], *, cache_bytes: float, free: float) -> None:
    """The cache gives way before the cell does, but for its newest picture."""
    pictures = cached_pictures(cache)
    used = sum(path.stat().st_size for path in pictures)
    for path in pictures[:-1]:
        if used <= cache_bytes and free_bytes(cache) >= free:
            break
        used -= path.stat().st_size
        path.unlink()
    for folder in (cache, *others):
        if (left := free_bytes(folder)) < free:
            raise NotReady(
                f"the disk of {folder.absolute()} is full: {left / GB:.1f} GB are left, and a "
                f"board needs {free / GB:.1f}; free some space, and the cell goes on"
            )


def archive(records: Records, scan_id: str, folder: Path) -> Path:
    """Keeps the board's full picture for good, and its record beyond any retention rule."""
    with records.reading() as connection:
        query = sql.select(t.boards.c.is_archived).filter_by(scan_id=scan_id)
        is_archived = connection.scalar(query)
    source = picture_file(records.provenance(scan_id))
    if is_archived:
        return source
    link_or_copy(source, path := folder.absolute() / source.name)
    size = t.boards.c.stored_bytes * int(bool(records.file)) + path.stat().st_size
    with records.writing() as connection:
        update = t.boards.update().filter_by(scan_id=scan_id, is_archived=0)
        connection.execute(update.values(picture=str(path), is_archived=1, stored_bytes=size))
    return path


def expire(records: Records, keep_days: float) -> None:
    """A few of this cell's records at a time, so that no board waits long for it."""
    board = t.boards.c
    old = sql.select(board.id).where(board.epoch_s < int(time.time() - keep_days * DAY_S))
    old = old.where(board.is_archived == 0, board.product_id.in_(records.own_products()))
    # SQLite would give the highest number out again, and a station may still show that call.
    newest = sql.select(t.defects.c.board_id).order_by(t.defects.c.id.desc()).limit(1)
    old = old.where(board.id.not_in(newest)) if records.file else old
    with records.writing() as connection:
        ids = connection.scalars(old.limit(EXPIRED_AT_ONCE)).all()
        calls = sql.select(t.defects.c.id).where(t.defects.c.board_id.in_(ids))
        for table in (t.decisions, t.crops, t.heat_maps):
            connection.execute(table.delete().where(table.c.defect_id.in_(calls)))
        for table in (t.defects, t.parts, t.overviews, t.names):
            connection.execute(table.delete().where(table.c.board_id.in_(ids)))
        connection.execute(t.boards.delete().where(board.id.in_(ids)))


def disk_outlook(records: Records, cache: Path, archive: Path, reserve_bytes: float) -> Disk:
    """At the last week's rate of what is kept for good. The cache counts as room."""
    board, now = t.boards.c, time.time()
    kept = board.stored_bytes if records.file else board.stored_bytes * board.is_archived
    recent = sql.select(sql.func.sum(kept), sql.func.min(board.epoch_s)).where(
        board.epoch_s >= int(now - RATE_DAYS * DAY_S), board.product_id.in_(records.own_products())
    )
    with records.reading() as connection:
        total, start_s = connection.execute(recent).one()
    free = min(map(free_bytes, filter(None, (cache, archive, records.file))))
    if not total:
        return Disk(free_gb=free / GB, days=None)
    room = free - reserve_bytes
    if free_bytes(cache) - free < GB / 100:
        room += sum(path.stat().st_size for path in cache.glob("*.tif") if path.exists())
    a_day = float(total) * DAY_S / max(now - start_s, LEAST_SPAN_S)
    return Disk(free_gb=free / GB, days=max(room, 0) / a_day)
