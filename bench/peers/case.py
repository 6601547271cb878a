"""What a benchmark case is, and what measuring one gives."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Call = Callable[[], Any]
"""Does the work once and returns the output."""


@dataclass
class Case:
    name: str
    contenders: dict[str, Call]
    """ferry's entry is called "ferry"."""
    error_of: Callable[[Any], float]
    tolerance: float
    bytes: float
    """The least that must be read and written."""
    operations: float = 0
    """Zero where arithmetic sets no ceiling."""
    unit: str = "float32"
    """Whose rate bounds the operations."""
    for_reference: dict[str, Call] = field(default_factory=dict)
    """Shown beside the others, but too inexact to compete."""
    plan_seconds: float = 0
    pacers: dict[str, Call] = field(default_factory=dict)
    """Where something besides memory and arithmetic binds: that work alone, as the ceiling."""
    entries: int = 0
    storage: str = ""
    """For a sparse matrix, these two are its size and what ferry's planner chose."""
    copy_seconds: float = 0
    """The part of `plan_seconds` that goes on copying the caller's arrays."""


@dataclass
class Result:
    workload: str
    name: str
    seconds: dict[str, float]
    errors: dict[str, float]
    peers: list[str]
    ceiling_seconds: float
    """Zero for a case that fits the cache and is not bound by arithmetic."""
    plan_seconds: float
    entries: int
    storage: str
    copy_seconds: float

    @property
    def best_peer(self) -> str | None:
        return min(self.peers, key=self.seconds.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        peer = self.best_peer
        return None if peer is None else self.seconds[peer] / self.seconds["ferry"]


def installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None
