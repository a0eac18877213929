"""Writes algebra-cases.pb: linear algebra and warps, in the form of make_tensorflow_cases.py.

python make_algebra_cases.py      # with TensorFlow 2.19.1
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from make_tensorflow_cases import Case, Fixed, floats, ops, real, whole, write


def algebra() -> Iterator[Case]:
    # The large elements are off the diagonal, so the matrices are well conditioned but need pivoting.
    square = real(2, 3, 3) / 2 + floats([[0, 0, 5], [5, 0, 0], [0, -5, 0]])
    definite = square @ square.transpose(0, 2, 1)
    yield from ops("Cholesky BatchCholesky", np.tril(definite))
    # Where it fails, TensorFlow fills the lower triangle with NaN and leaves the upper one undefined.
    indefinite = floats([[[1, 2], [2, 1]], [[2, 1], [1, 2]]])
    yield Case("indefinite", lambda x: tf.linalg.cholesky(x)[:, :, 0], (indefinite,))
    yield from ops("Lu MatrixInverse MatrixDeterminant LogMatrixDeterminant Qr", square)
    yield from ops("Lu BatchMatrixDeterminant", square[0])
    yield from ops("MatrixDeterminant LogMatrixDeterminant", floats([[[1, 2], [2, 4]], [[0, 1], [1, 0]]]))
    yield from ops("BatchMatrixInverse", Fixed(square[0]), adjoint=True)
    yield from ops("MatrixSolve", square, real(2, 3, 2))
    yield from ops("BatchMatrixSolve", square[1], real(3, 1), adjoint=True)
    yield from ops("MatrixTriangularSolve", definite, real(2, 1, 3, 2))
    yield from ops("MatrixTriangularSolve", definite, Fixed(real(3, 2)), lower=False)
    yield from ops("BatchMatrixTriangularSolve", definite[0], real(3, 2), adjoint=True)
    yield from ops("MatrixTriangularSolve", floats([[1, 0], [1, 0]]), floats([[1], [2]]))
    yield from ops("Qr", real(4, 2))
    yield from ops("Qr", real(2, 4, 2), full_matrices=True)
    yield from ops("Qr", floats([[0, 1, 2], [0, -3, 1]]))
    for a in (real(5, 2), real(2, 4)):
        yield from ops("MatrixSolveLs", a, real(len(a), 2), 0.5)
        yield from ops("MatrixSolveLs", a, real(len(a), 2), 0.5, fast=False)
    yield from ops("BatchMatrixSolveLs", square, real(2, 3, 1), 0.0)
    deficient = floats([[[1, 2, 0], [2, 4, 0], [0, 0, 3], [1, 2, 1]], np.zeros((4, 3))])
    yield from ops("MatrixSolveLs", deficient, real(2, 4, 1), 0.0, fast=False)


def warps() -> Iterator[Case]:
    # The second transform lands on halves, and has a line of pixels at infinity.
    transforms = floats([[2.1, -1.7, -3.2, 1.3, 2.3, -6.4, 0.02, 0.03], [1, 0, -1.5, 0, 1, 0.5, -0.25, 0]])
    for mode in ("CONSTANT", "REFLECT", "WRAP", "NEAREST"):
        for method in ("NEAREST", "BILINEAR"):
            options: dict[str, Any] = {"fill_mode": mode, "interpolation": method}
            yield from ops("ImageProjectiveTransformV3", real(2, 3, 4, 1), transforms, [5, 6], 7.0, **options)
    size = Fixed(np.array([3, 4], np.int32))
    pixels = whole(0, 256, 2, 4, 3, 2).astype(np.uint8)
    shift = floats([[1, 0, 0.25, 0, 1, -0.5, 0, 0]])
    yield from ops("ImageProjectiveTransformV2", pixels, shift, size, interpolation="BILINEAR")
    yield from ops(
        "ImageProjectiveTransformV2", real(1, 1, 2, 1), shift, size, interpolation="NEAREST", fill_mode="WRAP"
    )


if __name__ == "__main__":
    write("algebra", algebra, warps)
