"""Small valid files for each parser, to damage. Run with a folder, it writes them for libFuzzer."""

import gzip
import io
import json
import platform
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import safetensors.numpy
import scipy.io
import scipy.sparse
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

VALUES = np.arange(12, dtype=np.float32).reshape(3, 4) % 5
LAYERS = {"a.weight": VALUES, "a.bias": VALUES[:, 0].copy(), "b.weight": VALUES.T.astype("f2", "C")}


def saved(save, *arguments, **options):
    save(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def market_files():
    bodies = [
        "coordinate real general\n% note\n3 4 3\n1 1 .5\n3 4 -2D+1\r\n1 1 inf\n",
        "coordinate complex hermitian\n2 2 2\n1 1 1 0\n2 1 2 3\n",
        "coordinate pattern symmetric\n3 3 2\n2 1\n3 3\n",
        "array integer skew-symmetric\n3 3\n1\n2\n3\n",
    ]
    plain = [f"%%MatrixMarket matrix {body}".encode() for body in bodies]
    return [*plain, gzip.compress(plain[0], mtime=0)]


def scipy_files():
    matrix = scipy.sparse.bsr_array(VALUES, blocksize=(1, 2))
    layouts = "csr", "csc", "coo", "bsr", "dia"
    return [saved(scipy.sparse.save_npz, matrix.asformat(layout)) for layout in layouts]


def onnx_file():
    steps = "Cast x c", "Reshape c s r", "Gemm r w b g", "LeakyRelu g l", "MatMul l v m"
    steps += "Add m one a", "Flatten a f", "Dropout f d", "Identity d i"
    steps += "Sigmoid i p", "Sub one p q", "Concat q p y", "ArgMax y label"
    attributes = {"Cast": {"to": 1}, "Gemm": {"transB": 1, "alpha": 2.0}, "Concat": {"axis": 1}}
    nodes = [
        helper.make_node(op, names[:-1], names[-1:], **attributes.get(op, {}))
        for op, *names in map(str.split, steps)
    ]
    nodes.insert(0, helper.make_node("Constant", [], ["s"], value_ints=[-1, 4]))
    constants = {"w": VALUES, "b": VALUES[:, 0], "one": np.float32(1)}
    tensors = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    tensors.append(helper.make_tensor("v", TensorProto.FLOAT16, [3, 1], [1, 2, 3]))
    x, y, label = (helper.make_tensor_value_info(n, 1, ["n", 4]) for n in ("x", "y", "label"))
    return helper.make_model(
        helper.make_graph(nodes, "g", [x], [label, y], tensors)
    ).SerializeToString()


def onnx_with_a_worked_out_shape():
    steps = "Shape x n", "Concat n k s", "Reshape x s r", "MatMul r w m", "Relu m a"
    steps += "Gemm a v g", "Reshape g k t", "Softmax t y"
    nodes = [helper.make_node(op, names[:-1], names[-1:]) for op, *names in map(str.split, steps)]
    tensors = [
        helper.make_tensor("k", TensorProto.INT64, [1], [-1]),
        helper.make_tensor("w", TensorProto.DOUBLE, [1, 2], [1, 2]),
        helper.make_tensor("v", TensorProto.FLOAT, [2, 2], [1, 2, 3, 4]),
    ]
    # Unused, until a mutation says that the data is external.
    tensors[1].data_location = TensorProto.DEFAULT
    for key, value in {"location": "w.data", "offset": "0", "length": "16"}.items():
        tensors[1].external_data.add(key=key, value=value)
    x, y = (helper.make_tensor_value_info(n, 1, [1, 1]) for n in "xy")
    return helper.make_model(helper.make_graph(nodes, "g", [x], [y], tensors)).SerializeToString()


def png_files():
    image = Image.fromarray(VALUES.astype(np.uint8) * 50)
    files = [saved(image.convert(mode).save, "png") for mode in ("1", "L", "P", "RGBA", "I;16")]
    # It inflates to more than one of the reader's buffers.
    return [*files, saved(Image.new("L", (700, 400)).save, "png")]


def members_of(archive):
    """Return an archive as the `members` target takes it."""
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        return b"".join(f"\n#\n{n[:-4]}=".encode() + opened.read(n) for n in opened.namelist())


def results_file():
    result = {"workload": "gemm", "case": "8", "device": "cpu", "variant": "auto", "verified": True}
    results = [result | {"samples": [1e-3, 2e-3]}, result | {"case": "9", "samples": [1]}]
    return json.dumps({"format": 1, "results": results}).encode()


def cbor(value):
    def head(kind, number):
        return bytes([kind << 5 | 26]) + number.to_bytes(4, "big")

    match value:
        case int():
            return head(0, value)
        case bytes():
            return head(2, len(value)) + value
        case str():
            return head(3, len(value)) + value.encode()
        case list():
            return head(4, len(value)) + b"".join(map(cbor, value))
    return head(5, len(value)) + b"".join(cbor(k) + cbor(v) for k, v in value.items())


def region(address, size):
    return {"address": address, "size": size}


def dpu_fields(**changes):
    """Return what follows the header of a DPU binary that has no code."""
    fields = {
        "machine": platform.machine(),
        "stacks": [region(16, 1024)],
        "symbols": {"CLOCKS_PER_SEC": region(8, 4), "far": region(1 << 27, 8)},
        "wram": {"region": region(0, 16), "data": b"\1"},
        "mram": {"region": region(1 << 27, 8), "data": b"\2"},
        "sites": ["task.c:1"],
        "code": b"\0",
    }
    return cbor(fields | changes)


def dpu_binary(fields):
    return b"FERRYDPU\1\0\0\0" + zlib.crc32(fields).to_bytes(4, "little") + fields


def dpu_inputs():
    return [
        dpu_fields(),
        dpu_binary(dpu_fields()),
        b"%-*.3s %+08lld %hhx %#.*g %c%p%%".ljust(40) + b"\0\0\0\0\x08\0\0\0",
        b"backend=hw, sgXferEnable=true,sgXferMaxBlocksPerDpu=7,timeLimit=1e2",
        b"warnUnalignedDma=false",
        b"-DNR_TASKLETS=2 -Wl,--defsym=STACK_SIZE_TASKLET_1=0x80 -mcpu=v1B -L . -I x a.c -o a -pg",
    ]


def words():
    names = "reference", "reference=2.5,reference", "leaky_relu:-0.5e1"
    sizes = "3x4x5", "power-law:9", "stencil:3", "4-3-2@5", "prim:8x8", "4-3@1K..3M"
    return [*map(str.encode, names + sizes), b"keybinary%08x" % zlib.crc32(b"keybinary")]


def samples():
    """Return the inputs of each fuzz target."""
    arrays = VALUES, VALUES.astype(">i2", "F"), VALUES[None] * 1j
    npz = saved(np.savez, **LAYERS)
    return {
        "matrix": [*market_files(), *scipy_files()],
        "array": [
            *market_files(),
            *(saved(np.save, a) for a in arrays),
            b"# x\n1 2e3\n(1+2j) nan\n",
        ],
        "model": [onnx_file(), onnx_with_a_worked_out_shape(), safetensors.numpy.save(LAYERS), npz],
        "members": [*map(members_of, [*scipy_files(), npz])],
        "image": png_files(),
        "results": [results_file()],
        "ranks": [*market_files(), saved(scipy.io.mmwrite, scipy.sparse.coo_array(VALUES))],
        "words": words(),
        "dpu": dpu_inputs(),
    }


def damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 5])):
        at = chance.randrange(len(content) + 1)
        filling = chance.choice([b"", b"\xff\xff", b"0", b"-", b"99", b"\n", chance.randbytes(1)])
        content[at : at + chance.choice([0, 1, len(filling), 9])] = filling
    return bytes(content)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name, files in samples().items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(files):
            (folder / name / f"sample-{number}").write_bytes(content)
