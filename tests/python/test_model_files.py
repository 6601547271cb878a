from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx import helper, numpy_helper

import ferry

W = np.array([[1, -2, 3], [4, 5, -6]], np.float32)
B = np.array([0.5, -1], np.float32)
X = np.array([[1, 2, 3], [-1, 0, 2]], np.float32)
SAVERS = {
    "m.npz": lambda tensors: np.savez_compressed("m.npz", **tensors),
    "m.safetensors": lambda tensors: safetensors.numpy.save_file(tensors, "m.safetensors"),
}


def save_onnx(*nodes, **constants):
    """Nodes are (operator, inputs, attributes), where "." is the value before."""
    names = ["x", *(f"v{i}" for i in range(len(nodes)))]
    graph = helper.make_graph(
        [
            helper.make_node(
                op, [names[i] if n == "." else n for n in inputs], [names[i + 1]], **more
            )
            for i, (op, inputs, more) in enumerate(nodes)
        ],
        "test",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["n", 3])],
        [helper.make_tensor_value_info(names[-1], onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    onnx.save(helper.make_model(graph), "m.onnx")


@pytest.mark.parametrize("name", SAVERS)
def test_layers_come_in_natural_order(cli, name):
    last = np.array([[1, 10]], np.float16)
    SAVERS[name]({"fc10.weight": last, "fc2.weight": W, "fc2.bias": B})
    np.save("x.npy", X)
    hidden = X @ W.T + B
    np.testing.assert_array_equal(cli.array("mlp", name, "x.npy"), hidden.clip(0) @ last.T)
    y = cli.array(
        "mlp", name, "x.npy", "--activation", "none", "--final-activation", "leaky_relu:0.5"
    )
    np.testing.assert_array_equal(y, hidden @ last.T / 2)


@pytest.mark.parametrize("name", SAVERS)
def test_integer_models_wrap(cli, name):
    SAVERS[name]({"a.weight": np.array([[2**30, 1]], np.int32)})
    Path("x.txt").write_text("6\n5\n")
    assert cli.array("mlp", name, "x.txt").tolist() == [-(2**31) + 5]
    Path("x.txt").write_text("6\n5.5\n")
    assert "x.txt: the value 5.5 does not fit int32" in cli.refusal("mlp", name, "x.txt")


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ({"a.weight": W, "norm.running_mean": B}, "'norm.running_mean' is no layer's"),
        ({"a.weight": W, "norm.weight": B}, "linear layer"),
        ({"a.weight": W, "b.weight": W}, "layer 1 takes 3 inputs"),
        ({"a.weight": W, "a.bias": W[0]}, "bias of shape"),
    ],
)
def test_tensors_that_form_no_network(cli, name, tensors, message):
    SAVERS[name](tensors)
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        ferry.MLP.load(name)


def test_onnx_gemm_attributes(cli):
    save_onnx(
        ("Gemm", ".wb", {"alpha": 2.0, "beta": 4.0}), ("Tanh", ".", {}), w=W.T / 64, b=B[None] / 8
    )
    np.testing.assert_allclose(
        ferry.MLP.load("m.onnx")(X), np.tanh(X @ W.T / 32 + B / 2), rtol=1e-6
    )


def test_onnx_matmul_with_the_bias_first(cli):
    nodes = [
        ("Reshape", ".s", {}),
        ("MatMul", ".w", {}),
        ("Add", "b.", {}),
        ("LeakyRelu", ".", {"alpha": 0.25}),
    ]
    save_onnx(*nodes, s=np.array([-1, 3]), w=W.T, b=B)
    linear = X @ W.T + B
    np.testing.assert_array_equal(ferry.MLP.load("m.onnx")(X), np.maximum(linear, linear / 4))


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (("Conv", ".w", {}), "node 1 ('Conv'): this operator is not supported"),
        (("Add", ".x", {}), "node 1 ('Add'): expected a constant"),
        (("Softmax", ".", {"axis": 0}), "softmax over the last axis"),
        (("Reshape", ".s", {}), "one row per sample"),
        (("Relu", "x", {}), "expected a chain"),
    ],
)
def test_onnx_beyond_a_chain_is_refused(cli, second, message):
    save_onnx(("MatMul", ".w", {}), second, w=W.T, s=np.array([-1, 4]))
    np.save("x.npy", X)
    error = cli.refusal("mlp", "m.onnx", "x.npy", "-o", "y.npy")
    assert error.startswith("ferry: m.onnx: ")
    assert message in error


@pytest.mark.parametrize("name", [*SAVERS, "m.onnx"])
def test_models_cut_short(cli, name):
    save_onnx(("MatMul", ".w", {}), w=W.T)
    for save in SAVERS.values():
        save({"a.weight": W})
    whole = Path(name).read_bytes()
    # An ONNX file ends with its opset, without which the graph is still whole.
    for length in range(len(whole) - (8 if name == "m.onnx" else 0)):
        Path(name).write_bytes(whole[:length])
        with pytest.raises(ValueError, match=name):
            ferry.MLP.load(name)
