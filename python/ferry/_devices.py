"""What there is to run on."""

import json
from typing import Any

from ferry import _core


def devices() -> list[dict[str, Any]]:
    """List every device: its `name`, whether it is `available`, and a `description` or `reason`."""
    found: list[dict[str, Any]] = json.loads(_core.devices_json())["devices"]
    return found


def set_threads(count: int) -> None:
    """Limit the CPU threads that ferry uses. Zero means one per core."""
    _core.set_threads(count)
