"""Names for the types in the package's signatures."""

from os import PathLike
from typing import Any, TypeAlias

Array: TypeAlias = Any
"""A NumPy, PyTorch, CuPy or JAX array. They share no base class that a checker could use."""

DeviceName: TypeAlias = Any
"""A name such as "cpu" or "cuda:1", or a `torch.device`."""

Path: TypeAlias = str | PathLike[str]
