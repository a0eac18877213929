"""Writes sparse-cases.pb: ragged and sparse tensors and CTC, in the form of make_tensorflow_cases.py.

python make_sparse_cases.py      # with TensorFlow 2.19.1
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf
from make_tensorflow_cases import Case, Fixed, floats, ints, ops, real, whole, write


def longs(values: Any) -> np.ndarray:
    return np.array(values, np.int64)


def renamed(prefix: str, cases: Iterator[Case]) -> Iterator[Case]:
    return (replace(case, name=prefix + case.name) for case in cases)


SPLITS, OUTER, NO_VALUES = longs([0, 2, 2, 5, 6]), longs([0, 3, 3, 4]), longs([0, 0, 0])
CELLS, SHAPE = longs([[0, 1], [0, 3], [2, 0], [2, 3], [3, 2]]), Fixed(longs([5, 4]))
SHUFFLED = longs([[1, 2, 0], [0, 1, 1], [1, 0, 1], [0, 1, 0], [1, 2, 1]]), real(5), Fixed(longs([2, 3, 2]))
NO_CELLS = np.zeros((0, 2), np.int64), real(0), SHAPE
WORDS = np.array([b"a", b"bc", b"", b"d", b"e", b"f"], object)


def ragged() -> Iterator[Case]:
    yield from ops("RaggedRange", ints([2, 5, 8, 3]), ints([7, 5, 1, 0]), ints([2, 1, -3, 1]))
    yield from ops("RaggedRange", np.int64(0), longs([2, 0, 3]), np.int64(1), Tsplits=tf.int32)
    yield from ops("RaggedRange", floats([0.5, 2]), 1.75, floats([0.5, -0.125]))
    yield from ops("RaggedRange", ints(3), ints(3), 1)
    yield from ops("RaggedGather", (SPLITS,), real(6, 2), ints([2, 1, 0, 2]), OUTPUT_RAGGED_RANK=1)
    yield from ops("RaggedGather", (OUTER, SPLITS), real(6), longs([[2, 0], [1, 0]]), OUTPUT_RAGGED_RANK=3)
    yield from ops("RaggedGather", (SPLITS,), real(6), ints([1]), OUTPUT_RAGGED_RANK=1)
    yield from ops("RaggedTensorToSparse", (OUTER, SPLITS), real(6, 2))
    yield from ops("RaggedTensorToSparse", (NO_VALUES,), real(0))
    by_splits: dict[str, Any] = {"row_partition_types": ["ROW_SPLITS"]}
    yield from ops("RaggedTensorToTensor", np.int64(-1), real(6, 2), real(2), (SPLITS,), **by_splits)
    yield from ops("RaggedTensorToTensor", Fixed(longs([5, 2])), whole(0, 9, 6), -1, (SPLITS,), **by_splits)
    yield from ops("RaggedTensorToTensor", [-1, 2], real(0), 7.0, (NO_VALUES,), **by_splits)
    yield from ops("RaggedTensorToTensor", [-1, -1], real(0), 7.0, (NO_VALUES,), **by_splits)
    by_ids: dict[str, Any] = {"row_partition_types": ["FIRST_DIM_SIZE", "VALUE_ROWIDS", "VALUE_ROWIDS"]}
    ids = (ints(4), ints([0, 0, 2]), ints([0, 0, 0, 2, 2]))
    yield from ops("RaggedTensorToTensor", [3, -1, 2], real(5), 0.5, ids, **by_ids)
    yield from ops("RaggedTensorToTensor", -1, real(6), 0.0, (OUTER, SPLITS), row_partition_types=["ROW_SPLITS"] * 2)
    yield from ops("RaggedFillEmptyRows", longs([1, 1, 3]), real(3), longs(5), 9.0)
    yield from ops("RaggedFillEmptyRowsGrad SparseFillEmptyRowsGrad", longs([1, 2, 4]), real(6))
    yield from ops("RaggedBincount", SPLITS, whole(0, 4, 6), 3, real(6))
    yield from ops("RaggedBincount", SPLITS, longs([1, 1, 0, 2, 2, 9]), np.int64(3), [], binary_output=True)
    yield from ops("RaggedCountSparseOutput", SPLITS, whole(0, 4, 6), real(6), binary_output=False, minlength=7)
    yield from ops("DenseCountSparseOutput", whole(0, 5, 2, 6), [], binary_output=False, maxlength=3)
    yield from ops("DenseCountSparseOutput", whole(0, 5, 6), [], binary_output=True)

    def pooled(values: Any, splits: Any) -> Any:
        rows = tf.RaggedTensor.from_row_splits(values, splits, validate=False)
        return [tf.concat([rows[:, 1:], rows * 2], 1).to_tensor(), tf.reduce_max(rows, 0)]

    yield Case("ragged_rows", pooled, (real(6), SPLITS))


def sparse() -> Iterator[Case]:
    x, other = (
        (CELLS, floats([1, -2, -3, -4, 5]), SHAPE),
        (longs([[0, 1], [1, 1], [3, 2]]), floats([-1, -0.1, 2]), SHAPE),
    )
    yield from ops("SparseReorder SparseSoftmax", *SHUFFLED)
    yield from ops("SparseReorder", *NO_CELLS)
    yield from ops("SparseReshape", CELLS, SHAPE, [2, -1, 5])
    yield from ops("SparseReshape", CELLS * [1, 2**38], Fixed(longs([5, 2**40])), Fixed(longs([-1, 2**20])))
    yield from ops("SparseConcat", *zip(x, other, strict=True), concat_dim=-1)
    yield from ops("SparseSlice", *x, Fixed(longs([2, 1])), [9, 2])
    yield from ops("SparseSlice", *x, [7, 0], [1, 2])
    yield from ops("SparseSplit", 0, *x, num_split=2)
    yield from ops("SparseFillEmptyRows", longs([[3, 1], [0, 2], [3, 0]]), whole(0, 9, 3), SHAPE, -1)
    yield from ops("SparseFillEmptyRows", *NO_CELLS, 2.0)
    yield from ops("SparseFillEmptyRows", CELLS[:2], real(2), [1, 4], 2.0)
    yield from ops("SparseReduceSum SparseReduceMax SparseReduceMaxSparse", *x, [-1])
    yield from ops("SparseReduceSum SparseReduceSumSparse", *SHUFFLED, [1], keep_dims=True)
    yield from ops("SparseReduceMax SparseReduceSumSparse", *x, [0, 1])
    yield from ops("SparseReduceSum SparseReduceSumSparse", *NO_CELLS, [0])
    yield from ops("SparseTensorDenseAdd", *x, real(5, 4))
    yield from ops("SparseDenseCwiseAdd", *x, real(4))
    yield from ops("SparseDenseCwiseMul", *x, real(5, 1))
    yield from ops("SparseDenseCwiseDiv", *x, 3.0)
    yield from ops("SparseAdd", *x, *other, 0.5)
    yield from ops("SparseSparseMaximum SparseSparseMinimum", *x, *other)
    yield from ops("SparseBincount", CELLS, ints([1, 1, 0, 7, 2]), SHAPE, 3, real(5))
    yield from ops("SparseBincount", CELLS[:, :1], ints([1, 1, 0, 7, 2]), [4], 3, [])
    yield from ops("SparseCountSparseOutput", CELLS, ints([1, 1, 0, 7, 2]), SHAPE, [], binary_output=False)

    def bags(cells: Any, ids: Any, shape: Any, weights: Any) -> Any:
        table, picked = tf.constant(np.arange(8, dtype=np.float32).reshape(4, 2)), tf.SparseTensor(cells, ids, shape)
        return tf.nn.safe_embedding_lookup_sparse(table, picked, picked.with_values(weights), combiner="sqrtn")

    yield Case("embedding_bags", bags, (CELLS, longs([3, 0, -1, 1, 1]), SHAPE, floats([1, 2, 3, 0.5, 4])))


def strings() -> Iterator[Case]:
    x = (CELLS, WORDS[:5], SHAPE)
    for cases in (
        ops("RaggedGather", (SPLITS,), WORDS, ints([2, 0]), OUTPUT_RAGGED_RANK=1),
        ops("RaggedTensorToTensor", -1, WORDS, "?", (SPLITS,), row_partition_types=["ROW_SPLITS"]),
        ops("RaggedTensorToSparse", (SPLITS,), WORDS),
        ops("SparseFillEmptyRows", *x, "none"),
        ops("SparseConcat", *zip(x, x, strict=True), concat_dim=1),
        ops("SparseSlice", *x, [0, 1], [3, 3]),
        ops("SparseToDense", CELLS, SHAPE, WORDS[:5], "?"),
    ):
        yield from renamed("strings_", cases)


def decoding() -> Iterator[Case]:
    yield from ops("CTCGreedyDecoder", real(8, 3, 3), ints([8, 0, 5]), merge_repeated=True)
    yield from ops("CTCGreedyDecoder", real(6, 2, 3), ints([4, 6]), blank_index=0)
    yield from ops("CTCGreedyDecoder", floats([[[0, 1]], [[0, 2]]]), ints([2]))
    yield from ops("CTCBeamSearchDecoder", real(7, 2, 4), ints([7, 4]), beam_width=20, top_paths=2)
    narrow: dict[str, Any] = {"beam_width": 3, "top_paths": 2, "merge_repeated": False}
    yield from ops("CTCBeamSearchDecoder", real(20, 8, 4) / 2, whole(15, 21, 8), **narrow)


if __name__ == "__main__":
    write("sparse", ragged, sparse, strings, decoding)
