from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx import helper, numpy_helper
from skl2onnx import to_onnx
from sklearn.neural_network import MLPClassifier, MLPRegressor

import ferry

W = np.array([[1, -2, 3], [4, 5, -6]], np.float32)
B = np.array([0.5, -1], np.float32)
X = np.array([[1, 2, 3], [-1, 0, 2]], np.float32)
SAVERS = {
    "m.npz": lambda tensors: np.savez_compressed("m.npz", **tensors),
    "m.safetensors": lambda tensors: safetensors.numpy.save_file(tensors, "m.safetensors"),
}


def save_onnx(*nodes, outputs=(-1,), shape=("n", 3), opset=17, **constants):
    """Nodes are (operator, inputs, attributes). An input is "." or N: the last or Nth value."""
    names = ["x", *(f"v{i}" for i in range(len(nodes)))]
    graph = helper.make_graph(
        [
            helper.make_node(
                op,
                [names[i] if n == "." else f"v{n}" if n.isdigit() else n for n in inputs],
                [names[i + 1]],
                **more,
            )
            for i, (op, inputs, more) in enumerate(nodes)
        ],
        "test",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [
            helper.make_tensor_value_info(names[1:][i], onnx.TensorProto.FLOAT, None)
            for i in outputs
        ],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), "m.onnx")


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
@pytest.mark.parametrize(
    ("layers", "widths", "is_clear"),
    [
        ("encoder decoder", [3, 2, 3], False),
        ("input hidden output", [2, 2, 2, 2], False),
        ("first left right top", [5, 2, 2, 2, 1], False),
        ("aa bb cc dd ee", [1, 2, 3, 2, 3, 4], False),
        ("fc1 fc2 fc10 out", [5, 2, 2, 2, 1], True),
        ("fc1 hidden out", [5, 2, 2, 1], True),
        ("0.linear 1.dense 2.dense", [2, 2, 2, 2], True),
        ("layer_a layer_b", [2, 2, 2], True),
    ],
)
def test_an_order_that_only_the_alphabet_gives_is_refused(cli, name, layers, widths, is_clear):
    weights = [np.full(shape[::-1], i + 1, np.float32) for i, shape in enumerate(pairwise(widths))]
    SAVERS[name]({f"{layer}.weight": w for layer, w in zip(layers.split(), weights, strict=True)})
    if is_clear:
        y = ferry.MLP.load(name)(np.ones(widths[0], np.float32))
        np.testing.assert_array_equal(y, np.linalg.multi_dot(weights[::-1]).sum(1))
    else:
        with pytest.raises(ValueError, match="number the layers"):
            ferry.MLP.load(name)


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


def test_onnx_with_a_batch_size_that_is_worked_out(cli):
    nodes = [("Shape", "x", {}), ("Gather", ".z", {}), ("Concat", ".m", {"axis": 0})]
    nodes += [
        ("Reshape", "x.", {}),
        ("Dropout", ".", {}),
        ("Gemm", ".w", {"transB": 1, "alpha": 2.0}),
    ]
    save_onnx(*nodes, z=np.array([0]), m=np.array([-1]), w=W.astype(np.float16))
    np.testing.assert_array_equal(ferry.MLP.load("m.onnx")(X), 2 * X @ W.T)


def test_onnx_classifiers_give_their_probabilities(cli):
    nodes = [
        ("Cast", ".", {"to": 1}),
        ("MatMul", ".w", {}),
        ("Add", ".b", {}),
        ("Sigmoid", ".", {}),
    ]
    nodes += [("Sub", "o.", {}), ("Concat", ".3", {"axis": 1}), ("ArgMax", ".", {"axis": 1})]
    nodes += [("Cast", ".", {"to": 7}), ("ZipMap", "5", {"domain": "ai.onnx.ml"})]
    save_onnx(*nodes, outputs=(-2, -1), w=W[:1].T / 8, b=B[:1], o=np.float32(1))
    p = 1 / (1 + np.exp(-(X @ W[:1].T / 8 + B[0])))
    np.testing.assert_allclose(ferry.MLP.load("m.onnx")(X), np.hstack([1 - p, p]), rtol=1e-6)


def test_onnx_regressors_keep_a_row_per_sample(cli):
    save_onnx(("MatMul", ".w", {}), ("Reshape", ".s", {}), w=W.T, s=np.array([-1, 1]))
    np.testing.assert_array_equal(ferry.MLP.load("m.onnx")(X), X @ W.T)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu"])
@pytest.mark.parametrize("target", ["two classes", "five classes", "labels", "number", "numbers"])
def test_onnx_as_scikit_learn_exports_it(cli, rng, activation, target):
    x, numbers = rng.standard_normal((40, 6), np.float32), rng.standard_normal((40, 3))
    is_regressor = target.startswith("number")
    model = (MLPRegressor if is_regressor else MLPClassifier)(
        hidden_layer_sizes=(9, 4), activation=activation, max_iter=3, random_state=0
    )
    wanted = {
        "two classes": np.arange(40) % 2,
        "five classes": np.array(list("abcde") * 8),
        "labels": (numbers > 0).astype(int),
        "number": numbers[:, 0],
        "numbers": numbers,
    }
    onnx.save(to_onnx(model.fit(x, wanted[target]), x[:1]), "m.onnx")
    expected = model.predict(x).reshape(40, -1) if is_regressor else model.predict_proba(x)
    np.testing.assert_allclose(ferry.MLP.load("m.onnx")(x), expected, atol=1e-5)


def softmax(values):
    return np.exp(values) / np.exp(values).sum(-1, keepdims=True)


def test_onnx_softmax_takes_the_default_axis_of_its_opset(cli):
    nodes = ("MatMul", ".w", {}), ("Softmax", ".", {})
    save_onnx(*nodes, shape=("n", 2, 3), opset=13, w=W.T)
    np.testing.assert_allclose(ferry.MLP.load("m.onnx")(X[None]), softmax(X[None] @ W.T), rtol=1e-6)
    save_onnx(*nodes, shape=("n", 2, 3), opset=12, w=W.T)
    with pytest.raises(ValueError, match="softmax over the last axis"):
        ferry.MLP.load("m.onnx")


@pytest.mark.parametrize(
    ("batch", "target", "keeps_rows"),
    [
        ("n", [0, -1], True),
        ("n", [-1, 2], True),
        (1, [1, -1], True),
        (1, [-1], True),
        (2, [2, -1], True),
        ("n", [-1], False),
        ("n", [1, -1], False),
        (1, [2, -1], False),
    ],
)
def test_onnx_softmax_after_a_reshape(cli, batch, target, keeps_rows):
    nodes = [("MatMul", ".w", {}), ("Constant", "", {"value_ints": target})]
    save_onnx(*nodes, ("Reshape", "0.", {}), ("Softmax", ".", {}), shape=(batch, 3), w=W.T)
    if keeps_rows:
        np.testing.assert_allclose(ferry.MLP.load("m.onnx")(X), softmax(X @ W.T), rtol=1e-6)
    else:
        with pytest.raises(ValueError, match="one sample in each row"):
            ferry.MLP.load("m.onnx")


def test_onnx_constants_as_attributes_and_a_negative_axis(cli):
    nodes = [("Flatten", ".", {"axis": -1}), ("MatMul", ".w", {})]
    nodes += [("Constant", "", {"value_floats": B.tolist()}), ("Add", "1.", {})]
    nodes += [("MatMul", ".v", {}), ("Constant", "", {"value_float": 7.0}), ("Add", "4.", {})]
    save_onnx(*nodes, w=W.T, v=W)
    np.testing.assert_array_equal(ferry.MLP.load("m.onnx")(X), (X @ W.T + B) @ W + 7)


@pytest.mark.parametrize("kind", ["FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "INT32", "INT64"])
def test_onnx_weights_as_lists_of_numbers(cli, kind):
    save_onnx(("Identity", "w", {}), ("MatMul", "x.", {}), ("Relu", ".", {}), ("Identity", ".", {}))
    model = onnx.load("m.onnx")
    number = getattr(onnx.TensorProto, kind)
    model.graph.initializer.append(helper.make_tensor("w", number, (3, 2), W.T.astype(int).flat))
    onnx.save(model, "m.onnx")
    if kind == "INT64":
        with pytest.raises(ValueError, match="the weights are int64"):
            ferry.MLP.load("m.onnx")
    else:
        network = ferry.MLP.load("m.onnx")
        np.testing.assert_array_equal(network(X.astype(network.dtype)), (X @ W.T).clip(0))


LINEAR = X @ W.T
PRODUCT = "MatMul", ".w", {}
JOINED_SHAPE = [("Concat", "om", {"axis": 0}), ("Reshape", "0.", {})]


@pytest.mark.parametrize(
    ("nodes", "opset", "wanted"),
    [
        ([("LeakyRelu", ".", {})], 17, np.maximum(LINEAR, LINEAR / 100)),
        ([("Squeeze", ".m", {})], 17, LINEAR),
        ([("Squeeze", ".m", {}), ("Relu", ".", {})], 17, "only as the last step"),
        ([("Gemm", ".v", {"transA": 1})], 17, "transA"),
        ([("Add", ".b", {"broadcast": 1, "axis": 1})], 6, LINEAR + B),
        ([("Add", ".b", {"broadcast": 1, "axis": 0})], 6, "bias along the last axis"),
        ([("Reshape", ".s", {}), ("Add", ".b", {})], 17, "bias along the last axis"),
        ([*JOINED_SHAPE, ("Softmax", ".", {})], 17, "one sample in each row"),
        ([*JOINED_SHAPE, ("MatMul", ".v", {}), ("Softmax", ".", {})], 17, softmax(LINEAR @ W / 64)),
        ([("MatMul", ".u", {})], 17, "truth values"),
        ([("Add", ".t", {})], 17, "truth values"),
        ([("Dropout", ".hf", {})], 17, LINEAR),
        ([("Dropout", ".ht", {})], 17, "for inference"),
        ([("Dropout", ".", {"is_test": 1})], 6, LINEAR),
        ([("Dropout", ".", {})], 6, "for inference"),
    ],
)
def test_onnx_steps_after_a_product(cli, nodes, opset, wanted):
    constants = {"o": np.array([1]), "m": np.array([-1]), "s": np.array([2, -1])}
    constants |= {"h": np.float32(0.5), "f": np.False_, "t": np.True_, "u": W > 0}
    save_onnx(PRODUCT, *nodes, opset=opset, w=W.T, v=W / 64, b=B, **constants)
    if isinstance(wanted, str):
        with pytest.raises(ValueError, match=wanted):
            ferry.MLP.load("m.onnx")
    else:
        np.testing.assert_allclose(ferry.MLP.load("m.onnx")(X), wanted, rtol=1e-6, atol=1e-30)


def test_onnx_with_several_labels_gives_their_probabilities(cli):
    labels = ("Binarizer", ".", {"domain": "ai.onnx.ml"}), ("Cast", ".", {"to": 7})
    save_onnx(PRODUCT, ("Sigmoid", ".", {}), *labels, outputs=(-1, 1), w=W.T)
    np.testing.assert_allclose(ferry.MLP.load("m.onnx")(X), 1 / (1 + np.exp(-LINEAR)), rtol=1e-6)


def save_with_external_data(folder, **fields):
    save_onnx(("Gemm", ".wb", {}), w=W.T, b=B)
    Path(folder).mkdir()
    path = Path(folder, "m.onnx")
    onnx.save(
        onnx.load("m.onnx"), path, save_as_external_data=True, location="m.data", size_threshold=0
    )
    model = onnx.load(path, load_external_data=False)
    for field in model.graph.initializer[0].external_data:
        field.value = fields.get(field.key, field.value)
    path.write_bytes(model.SerializeToString())
    return path


def test_onnx_under_a_name_in_any_alphabet_and_case(cli):
    path = save_with_external_data("模型 ü").rename("模型 ü/Réseau.ONNX")
    np.testing.assert_array_equal(ferry.MLP.load(path)(X), X @ W.T + B)


def test_onnx_external_data_may_be_a_whole_file(cli):
    save_onnx(PRODUCT, w=W.T)
    model = onnx.load("m.onnx")
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "w.data")
    model.graph.initializer[0].ClearField("raw_data")
    Path("m.onnx").write_bytes(model.SerializeToString())
    Path("w.data").write_bytes(W.T.tobytes())
    np.testing.assert_array_equal(ferry.MLP.load("m.onnx")(X), LINEAR)


def test_onnx_external_data(cli):
    path = save_with_external_data("blobs")
    np.testing.assert_array_equal(ferry.MLP.load(path)(X), X @ W.T + B)
    Path("cache").mkdir()
    for name in ("m.onnx", "m.data"):
        Path("cache", name).symlink_to(f"../blobs/{name}")
    np.testing.assert_array_equal(ferry.MLP.load("cache/m.onnx")(X), X @ W.T + B)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"location": "../other"}, "outside the model's folder"),
        ({"location": "link"}, "outside the model's folder"),
        ({"location": "ABSOLUTE"}, "outside the model's folder"),
        ({"location": "absent"}, "'absent' beside the model, which is not there"),
        ({"location": "."}, "not there"),
        ({"offset": "30"}, "past the end of 'm.data'"),
        ({"offset": "-1"}, "expected a number of bytes"),
        ({"length": "99999999999"}, "takes 24 bytes"),
    ],
)
def test_onnx_external_data_is_confined(cli, fields, message):
    Path("other").write_bytes(bytes(100))
    fields = {
        key: value.replace("ABSOLUTE", str(cli.folder / "other")) for key, value in fields.items()
    }
    path = save_with_external_data("model", **fields)
    Path("model/link").symlink_to("../other")
    with pytest.raises(ValueError, match=message):
        ferry.MLP.load(path)


def test_bfloat16_safetensors(cli):
    SAVERS["m.safetensors"]({"weight": (W.view(np.uint32) >> 16).astype(np.uint16)})
    stored = Path("m.safetensors").read_bytes()
    length = int.from_bytes(stored[:8], "little") + 1
    Path("m.safetensors").write_bytes(
        length.to_bytes(8, "little") + stored[8:].replace(b"U16", b"BF16")
    )
    np.testing.assert_array_equal(ferry.MLP.load("m.safetensors")(X), X @ W.T)


@pytest.mark.parametrize(
    ("second", "size", "message"),
    [
        ('"b.weight":{"dtype":"F32","shape":[1,1],"data_offsets":[0,4]}', 4, "0 .* two tensors"),
        ('"b.weight":{"dtype":"F32","shape":[1,1],"data_offsets":[8,12]}', 12, "4 .* no tensor"),
        ('"__metadata__":{"format":"pt"}', 5, "byte 4 of the data belongs to no tensor"),
        ('"a.weight":{"dtype":"F32","shape":[1,1],"data_offsets":[4,8]}', 8, "listed twice"),
        ('"a.bias":{"dtype":"F32","shape":1,"data_offsets":[4,8]}', 8, "a list as its shape"),
        ('"a.bias":{"dtype":"F32","shape":[1],"data_offsets":[4,8,8]}', 8, "two offsets"),
    ],
)
def test_safetensors_that_break_the_format(cli, second, size, message):
    header = '{"a.weight":{"dtype":"F32","shape":[1,1],"data_offsets":[0,4]},' + second + "}"
    Path("m").write_bytes(len(header).to_bytes(8, "little") + header.encode() + bytes(size))
    with pytest.raises(ValueError, match=message):
        ferry.MLP.load("m")


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (("Conv", ".w", {}), "node 1 ('Conv'): this operator is not supported"),
        (("Add", ".x", {}), "node 1 ('Add'): expected a constant"),
        (("Softmax", ".", {"axis": 0}), "softmax over the last axis"),
        (("Reshape", ".s", {}), "one row per sample"),
        (("Cast", ".", {"to": 6}), "only a cast from one type of float"),
        (("Concat", "..", {"axis": 1}), "binary classifier"),
        (("Concat", "x.", {"axis": 1}), "binary classifier"),
        (("Sub", "x.", {}), "not supported"),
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
