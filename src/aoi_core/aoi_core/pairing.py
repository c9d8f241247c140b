"""Pairs two streams of messages by stamp, whichever comes first."""

from collections.abc import Hashable
from typing import Generic, TypeVar

Tag = TypeVar("Tag")
Picture = TypeVar("Picture")


class StampPairing(Generic[Tag, Picture]):
    """Keeps the newest few unpaired messages. Whoever awaits the pairs reports the lost ones."""

    def __init__(self, *, max_pictures: int = 16, max_tags: int = 256) -> None:
        self._tags: dict[Hashable, Tag] = {}
        self._pictures: dict[Hashable, Picture] = {}
        self._max_pictures, self._max_tags = max_pictures, max_tags

    def add_tag(self, stamp: Hashable, tag: Tag) -> tuple[Tag, Picture] | None:
        if stamp in self._pictures:
            return tag, self._pictures.pop(stamp)
        self._tags[stamp] = tag
        if len(self._tags) > self._max_tags:
            del self._tags[next(iter(self._tags))]
        return None

    def add_picture(self, stamp: Hashable, picture: Picture) -> tuple[Tag, Picture] | None:
        if stamp in self._tags:
            return self._tags.pop(stamp), picture
        self._pictures[stamp] = picture
        if len(self._pictures) > self._max_pictures:
            del self._pictures[next(iter(self._pictures))]
        return None
