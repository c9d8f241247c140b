"""Where a process's DDS traffic may go. Set before ROS starts in that process."""

import os
from pathlib import Path
from typing import Literal, TypeAlias

Network: TypeAlias = Literal["localhost", "subnet"]
NETWORK_VARIABLE = "AOI_NETWORK"


def configure_transport(network: str, *, shared_memory_mb: int = 8) -> None:
    """The range is always set, since sourcing a ROS install opens it to the whole subnet."""
    discovery = "ROS_AUTOMATIC_DISCOVERY_RANGE"
    if network == "subnet":
        os.environ[discovery] = "SUBNET"
    elif "fastrtps" not in (os.environ.get("RMW_IMPLEMENTATION") or "fastrtps"):
        os.environ[discovery] = "LOCALHOST"
    else:
        os.environ[discovery] = "SYSTEM_DEFAULT"
        os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(Path(__file__).with_name("loopback.xml"))
        os.environ["AOI_SHARED_MEMORY_BYTES"] = str(shared_memory_mb * 2**20)
