"""Writes a split MCAP bag, which is whole again each time that one of its files is closed."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from mcap.writer import CompressionType, Writer

from aoi_bringup.bags.topics import NAMESPACE, TYPES, Definition
from aoi_core.errors import BadInput
from aoi_core.files import link_or_copy
from aoi_core.revisions import new_file

Definitions = Mapping[str, Definition]
"""By topic."""


def check_new_bag(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder}: already exists, and bags are never overwritten")


class Part:
    """One file."""

    def __init__(self, path: Path, definitions: Definitions) -> None:
        self.path, self.counts, self.size = path, Counter[str](), 0
        self.start_ns = self.end_ns = time.time_ns()
        self.revisions = dict[Path, Path]()
        """By their place in a bag, the folders that its boards were inspected with."""
        self._file = path.open("xb")
        # Camera noise hardly compresses, and the cores are needed.
        self._writer = Writer(self._file, compression=CompressionType.NONE, enable_crcs=False)
        self._writer.start(profile="ros2", library="aoi-cell")
        self._channels = {
            topic: self._writer.register_channel(
                f"/{NAMESPACE}/{topic}",
                "cdr",
                self._writer.register_schema(TYPES[topic], "ros2msg", each.text.encode()),
                {"offered_qos_profiles": "", "topic_type_hash": each.type_hash},
            )
            for topic, each in definitions.items()
        }

    def write(self, topic: str, data: bytes) -> None:
        self.end_ns = max(time.time_ns(), self.end_ns + 1)
        self._writer.add_message(self._channels[topic], self.end_ns, data, self.end_ns)
        self.counts[topic] += 1
        self.size += len(data)

    def close(self) -> None:
        with self._file:
            self._writer.finish()  # type: ignore[no-untyped-call]


def keep_revisions(bag: Path, revisions: Mapping[Path, Path]) -> None:
    for place, source in revisions.items():
        for file in source.iterdir():
            if file.is_file() and not (bag / place / file.name).exists():
                link_or_copy(file, bag / place / file.name)


def write_metadata(bag: Path, parts: Sequence[Part], definitions: Definitions) -> None:
    def span(some: Sequence[Part]) -> dict[str, Any]:
        start_ns, end_ns = (some[0].start_ns, some[-1].end_ns) if some else (0, 0)
        return {
            "starting_time": {"nanoseconds_since_epoch": start_ns},
            "duration": {"nanoseconds": max(end_ns - start_ns, 0)},
            "message_count": sum(part.counts.total() for part in some),
        }

    topics = [
        {
            "topic_metadata": {
                "name": f"/{NAMESPACE}/{topic}",
                "type": TYPES[topic],
                "serialization_format": "cdr",
                "offered_qos_profiles": [],
                "type_description_hash": each.type_hash,
            },
            "message_count": sum(part.counts[topic] for part in parts),
        }
        for topic, each in definitions.items()
    ]
    about = {
        "version": 9,
        "storage_identifier": "mcap",
        **span(parts),
        "topics_with_message_count": topics,
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": [part.path.name for part in parts],
        "files": [{"path": part.path.name, **span([part])} for part in parts],
        "custom_data": {"aoi_format": "1"},
        "ros_distro": "jazzy",
    }
    with new_file(bag / "metadata.yaml") as draft:
        document = {"rosbag2_bagfile_information": about}
        draft.write_text(yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False))
