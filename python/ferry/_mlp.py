"""Multilayer perceptrons."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

from ferry import _core
from ferry._types import Array, DeviceName, Path


def _detached(array: Array) -> Array:
    return array.detach() if hasattr(array, "detach") else array


def _torch_steps(module: Any) -> Iterator[Any]:
    from torch import nn

    # Comparing `forward` turns away subclasses that compute something else.
    if type(module).forward is nn.Sequential.forward:
        for child in module:
            yield from _torch_steps(child)
    elif type(module) not in (nn.Identity, nn.Dropout):
        yield module


def _torch_activation(step: Any) -> str:
    from torch import nn

    if type(step) in (nn.ReLU, nn.Sigmoid, nn.Tanh):
        return type(step).__name__.lower()
    if type(step) is nn.LeakyReLU:
        return f"leaky_relu:{step.negative_slope!r}"
    if type(step) is nn.Softmax and step.dim in (None, 1, -1):
        return "softmax"
    raise ValueError(
        "expected Linear, ReLU, LeakyReLU, Sigmoid, Tanh, Softmax on the last axis, Dropout, "
        f"Identity or a leading Flatten, got {step!r}"
    )


class MLP:
    """A chain of layers `activation(weights @ x + bias)` whose weights stay on a device.

    Each of `weights` has shape (outputs, inputs), and is copied. Integer weights make an int32
    network, which is exact modulo 2**32. An activation is "relu", "leaky_relu[:SLOPE]", "sigmoid",
    "tanh", "softmax" or None. With `takes_leading_outputs`, a layer may take only the first
    outputs of a wider layer before it.
    """

    def __init__(
        self,
        weights: Sequence[Array],
        biases: Sequence[Array] | None = None,
        activation: str | None = "relu",
        final_activation: str | None = None,
        *,
        takes_leading_outputs: bool = False,
        device: DeviceName = None,
        variant: str = "auto",
    ) -> None:
        count = len(weights)
        if biases is not None and len(biases) != count:
            raise ValueError(
                f"expected a bias or None for each of {count} layers, got {len(biases)}"
            )
        self._plan = _core.MLP(
            list(map(_detached, weights)),
            [None] * count if biases is None else list(map(_detached, biases)),
            [activation or "none"] * (count - 1) + [final_activation or "none"],
            takes_leading_outputs,
            device,
            variant,
        )

    @classmethod
    def _of(cls, plan: _core.MLP) -> Self:
        network = cls.__new__(cls)
        network._plan = plan
        return network

    @classmethod
    def load(
        cls,
        path: Path,
        activation: str | None = None,
        final_activation: str | None = None,
        *,
        device: DeviceName = None,
    ) -> Self:
        """Read an ONNX, safetensors or `.npz` model.

        The last two record no activations: they get "relu" between layers and "none" at the end,
        unless others are named.
        """
        return cls._of(_core.MLP.load(path, activation, final_activation, device))

    @classmethod
    def from_torch(cls, module: Any, *, device: DeviceName = None) -> Self:
        """Copy a `torch.nn.Sequential`, as it computes in evaluation mode.

        By default the network runs on the device that holds the module's weights.
        """
        from torch import nn

        if not isinstance(module, nn.Module):
            raise TypeError(f"expected a torch.nn.Sequential, got {type(module).__name__}")
        weights: list[Array] = []
        biases: list[Array] = []
        activations: list[str] = []
        for step in _torch_steps(module):
            if type(step).forward is nn.Linear.forward:
                weights.append(step.weight.detach())
                biases.append(_detached(step.bias))
                activations.append("none")
            elif (
                weights or type(step) is not nn.Flatten or (step.start_dim, step.end_dim) != (1, -1)
            ):
                name = _torch_activation(step)
                if activations[-1:] != ["none"]:
                    raise ValueError(f"expected {step!r} right after a Linear")
                activations[-1] = name
        return cls._of(_core.MLP(weights, biases, activations, False, device, "auto"))

    @property
    def inputs(self) -> int:
        return self._plan.inputs

    @property
    def outputs(self) -> int:
        return self._plan.outputs

    @property
    def dtype(self) -> Any:
        import numpy as np

        return np.dtype(self._plan.dtype)

    @property
    def device(self) -> str:
        return self._plan.device

    def __call__(self, x: Array, *, out: Array = None) -> Array:
        """Run one sample or a batch. The last axes of `x` that hold `inputs` values are a sample.

        An input wider than the weights, such as float64, makes the whole pass float64.
        """
        return self._plan.run(x, out)

    def __repr__(self) -> str:
        plan = self._plan
        activations = ", ".join(plan.activations)
        return f"<ferry.MLP {plan.widths} ({activations}), {plan.dtype}, on {plan.device}>"
