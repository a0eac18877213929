"""Writes the ONNX files with which the front ends are tested, and ONNX Runtime's results for one."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper, parser

FOLDER = Path(__file__).parents[1] / "resources/dev/tenon/driver/onnx/files"

NCHW = """
<ir_version: 8, opset_import: ["": 17]>
nchw (float[batch, 3, height, 8] image) => (float[batch, 5, height, 8] features, float[batch, 5] scores) {
    sums = Conv <pads = [1, 1, 1, 1]> (image, filter)
    features = Relu(sums)
    scores = ReduceMean <axes = [2, 3], keepdims = 0> (features)
}
"""

UNKNOWN_OP = """
<ir_version: 8, opset_import: ["": 17, "com.example": 1]>
unknown (float[2] x) => (float[2] y) {
    positive = Relu(x)
    y = com.example.Mystery(positive)
}
"""


def main() -> None:
    random = np.random.default_rng(0)
    (FOLDER / "nchw").mkdir(parents=True, exist_ok=True)
    model = parser.parse_model(NCHW)
    model.graph.initializer.append(numpy_helper.from_array(random.normal(size=(5, 3, 3, 3)).astype("f"), "filter"))
    image = random.random((2, 3, 6, 8), dtype="f")
    features, scores = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"image": image})
    (FOLDER / "nchw/weights.bin").unlink(missing_ok=True)  # ONNX would append to it.
    onnx.save(model, FOLDER / "nchw/model.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    np.savez(FOLDER / "nhwc_inputs.npz", image=image.transpose(0, 2, 3, 1).copy())
    np.savez(FOLDER / "nhwc_outputs.npz", features=features.transpose(0, 2, 3, 1).copy(), scores=scores)
    onnx.save(parser.parse_model(UNKNOWN_OP), FOLDER / "unknown_op.onnx")


if __name__ == "__main__":
    main()
