"""Writes string-cases.pb: the ops on strings and the decoders, in the form of make_tensorflow_cases.py.

python make_string_cases.py      # with TensorFlow 2.19.1
"""

import functools
import gzip
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from make_tensorflow_cases import Case, Fixed, floats, ints, ops, whole, write


def text(values: Any) -> np.ndarray:
    """Strings as their UTF-8 bytes."""
    encode = np.frompyfunc(lambda each: each.encode() if isinstance(each, str) else each, 1, 1)
    return np.array(encode(np.array(values, object)), object)


def longs(values: Any) -> np.ndarray:
    return np.array(values, np.int64)


def strings() -> Iterator[Case]:
    words = text([" Hello,  Wörld!\t", "", "ΟΔΟΣ straße 🙂", b"A\xffz"])
    yield from ops("StringLower StringUpper StringStrip StringLength", words)
    yield from ops("StringLower StringUpper", words, encoding="utf-8")
    yield from ops("StringLength", words, unit="UTF8_CHAR")
    for unit in ("BYTE", "UTF8_CHAR"):
        yield from ops("Substr", text([["héllo"], ["🙂ab"]]), [0, -2, 3, 1], [2, 9, 1, -1], unit=unit)
    grid = text([[["a", "b"], ["c", ""]], [["e", "f"], ["g", "h"]]])
    yield from ops("StringJoin", (grid, text("é"), grid), separator="·")
    for axes in ([0, 2], [-1, 0], [1]):
        yield from ops("ReduceJoin", grid, axes, separator="-", keep_dims=len(axes) == 2)
    yield from ops("UnsortedSegmentJoin", grid, longs([[2, 0], [2, 2]]), 3, separator="-")
    lines = text([" a  b\tc ", "", " ", ",a,,b, c,"])
    for separator, most in (("", -1), ("", 1), ("", 0), (",", 0), (",", 2), (",,", -1)):
        yield from ops("StringSplitV2", lines, separator, maxsplit=most)
    for separator, skip in (("", True), (", ", True), (", ", False)):
        yield from ops("StringSplit", lines, separator, skip_empty=skip)
    rows = (text(list("abcde")), ints([0, 4, 4, 5]))
    pads: dict[str, Any] = {"separator": " ", "left_pad": "<", "right_pad": ">", "preserve_short_sequences": True}
    for widths, padding in (([1, 3], 0), ([2, 3], -1), ([4], 1), ([3], 0)):
        yield from ops("StringNGrams", *rows, ngram_widths=widths, pad_width=padding, **pads)
    for pattern, rewrite in ((r"[[:punct:]]", ""), ("l*", "-"), (r"(?i)(h)|(\pL)\b", r"\2\\\0"), (r"^|$", "é")):
        yield from ops("StaticRegexReplace", words, pattern=pattern, rewrite=rewrite)
    yield from ops("RegexReplace", words[:3], text("[^a-z]+"), text("_"), replace_global=False)
    yield from ops("StaticRegexFullMatch", text(["a" * 99, "aab", "aab\n", "é"]), pattern="(a+)+b|.")
    yield from ops("RegexFullMatch", words, text(r"\p{Greek}+ .*|"))


def numerals() -> Iterator[Case]:
    reals = floats([1.5, 2.5, -1e-5, np.nan, -np.inf, 123456789, 0, -0.0, 0.15, 999999.5, 1e5])
    for fill in ("", "0", "-", "+", " "):
        yield from ops("AsString", reals, width=9, fill=fill, precision=1)
        yield from ops("AsString", longs([-3, 2**62 + 1, 0]), width=4, fill=fill)
    for notation in ({}, {"shortest": True}, {"scientific": True}, {"scientific": True, "precision": 0, "fill": "#"}):
        yield from ops("AsString", reals, **notation)
    for other in (np.array([True, False]), np.complex64([1 - 2j]), np.float16([0.1]), np.uint8([200]), text(["a"])):
        yield from ops("AsString", other, width=7)
    numbers = text([" 1 ", "+.5", "1.", "-1e-3", "0x1F", "0x1.8p1", "-Infinity", "nan", "1e99", "16777217"])
    for dtype in (tf.float32, tf.float64):
        yield from ops("StringToNumber", numbers, out_type=dtype)
    yield from ops("StringToNumber", text(["-2147483648", "+010 ", "0"]), out_type=tf.int32)
    yield from ops("StringToNumber", text(["9223372036854775807"]), out_type=tf.int64)
    shown = (reals, np.array(1 / 3), whole(0, 99, 2, 7, 3), text(['a"\n\x01é']), np.array([True]))
    for items in (3, 1, -1):
        yield from ops("StringFormat", shown, template="{}|{}|{} and {}{}", placeholder="{}", summarize=items)


def code_points() -> Iterator[Case]:
    broken = text([[b"a\xed\xa0\x80b\xe2\x82c\xf0\x80\xc0\xaf\x01", "\ufeffé🙂\ufffd"], ["", b"\xf0\x9f"]])
    decoders = "UnicodeDecode UnicodeDecodeWithOffsets"
    yield from ops(decoders, broken, input_encoding="UTF-8", replacement_char=63)
    yield from ops("UnicodeDecode", broken, input_encoding="UTF-8", Tsplits=tf.int32)
    yield from ops(decoders, broken, input_encoding="utf8", errors="ignore", replace_control_characters=True)
    codes = ints([97, 0x1F642, 0xD800, 0xFFFE, 0xFDD0, 0x110000, -1])
    for encoding in ("UTF-8", "UTF-16-BE", "UTF-32-BE"):
        yield from ops("UnicodeEncode", codes, longs([0, 2, 2, 7]), output_encoding=encoding, replacement_char=63)
        yield from ops("UnicodeTranscode", broken, input_encoding="UTF-8", output_encoding=encoding)
    yield from ops("UnicodeEncode", codes, longs([0, 7]), output_encoding="UTF-8", errors="ignore")
    for encoding in ("UTF-16-BE", "UTF-16-LE", "UTF-32-BE", "UTF-32-LE", "ISO-8859-1", "US-ASCII"):
        stored = text(["\ufeffaé🙂".encode(encoding, "replace") + b"\xd8"])
        yield from ops("UnicodeDecodeWithOffsets", stored, input_encoding=encoding)
    yield from ops("UnicodeScript", ints([-1, 0x110000, 0x378, 0x300, *map(ord, "a1дβ中あア한אعก𐌰𞤀")]))


def hashes() -> Iterator[Case]:
    words = text([bytes(range(250 - length, 250)) for length in (0, 1, 7, 8, 9, 16, 23, 40, 70)])
    yield from ops("StringToHashBucket StringToHashBucketFast", words, num_buckets=2**61 - 1)
    yield from ops("StringToHashBucketStrong", words, num_buckets=10007, key=[133, -(2**40)])
    for data in (words, words.reshape(3, 3), whole(0, 99, 2, 2, 3)):
        yield from ops("Fingerprint", data, "farmhash64")
    places, box = longs([[0, 0], [0, 1], [2, 0]]), Fixed(longs([3, 2]))
    sparse = ((places, places), (text(["a", "b", "c"]), longs([5, -6, 2**40])), (box, box))
    dense = (text([["x", "y"]] * 3), longs([[1], [2], [3]]))
    for hashed, buckets in ((False, 0), (True, 0), (True, 100)):
        dtype = tf.int64 if hashed else tf.string
        common = {"hashed_output": hashed, "num_buckets": buckets, "hash_key": 0xDECAFCAFFE}
        yield from ops("SparseCross", *sparse, dense, out_type=dtype, internal_type=tf.int64, **common)
        ragged = ((text(["p", "q", "r"]),), (ints([0, 2, 2, 3]),))
        types = {"out_values_type": dtype, "out_row_splits_type": tf.int32}
        yield from ops("RaggedCross", *ragged, *sparse, dense, input_order="SDRDS", **types, **common)
    yield from ops("SparseCrossV2", *sparse, dense, text("+"))
    yield from ops("SparseCrossHashed", *sparse, dense, longs(1000), False, [1, 2])
    yield from ops("SparseCrossHashed", *sparse, dense[:1], 0, True, [1, 2])


def payloads() -> Iterator[Case]:
    yield from ops("EncodeBase64", text(["", "a", b"\xfb\xff"]))
    yield from ops("EncodeBase64", text(["", "a", b"\xfb\xff"]), pad=True)
    yield from ops("DecodeBase64", text(["", "YQ", "YQ==", "-_8="]))
    yield from ops("DecodeCompressed", text([gzip.compress(b"ab" * 9, mtime=0)]), compression_type="GZIP")
    yield from ops("DecodeCompressed", text([zlib.compress(b"ab" * 9)]), compression_type="ZLIB")
    for dtype, little in ((tf.uint8, True), (tf.float32, True), (tf.int16, False), (tf.int64, False)):
        yield from ops("DecodeRaw", text(["abcdefgh", "12345678"]), out_type=dtype, little_endian=little)
        yield from ops("DecodePaddedRaw", text([["abc", "0123456789"]]), 8, out_type=dtype, little_endian=little)
    lines = text(['1,2.5,"a,""b""",', '2,NA,,"7"'])
    yield from ops("DecodeCSV", lines, (Fixed(ints([])), [0.5], ["none"], [9]), na_value="NA")
    yield from ops(
        "DecodeCSV", text(['a;"b;c']), ([""], [""]), field_delim=";", use_quote_delim=False, select_cols=[1, 2]
    )
    stored = text(tf.io.serialize_tensor(floats([[1, 2, 3], [4, 5, 6]])).numpy())
    yield Case("ParseTensor", lambda x: tf.ensure_shape(tf.io.parse_tensor(x, tf.float32), [None, 3]), (stored,))
    yield Case("ParseTensor", lambda x: tf.reshape(tf.io.parse_tensor(x, tf.float32), [-1, 2]), (stored,))


def feature(values: list[Any]) -> Any:
    kinds = {bytes: "bytes_list", float: "float_list", int: "int64_list"}
    return tf.train.Feature(**{kinds[type(values[0])]: {"value": values}}) if values else tf.train.Feature()


def example(lists: dict[str, list[list[Any]]], **context: list[Any]) -> bytes:
    """A SequenceExample, which without lists is also an Example."""
    steps = {key: tf.train.FeatureList(feature=map(feature, values)) for key, values in lists.items()}
    features = tf.train.Features(feature={key: feature(values) for key, values in context.items()})
    message = tf.train.SequenceExample(context=features, feature_lists={"feature_list": steps} if lists else None)
    return bytes(message.SerializeToString(deterministic=True))


def parts(parsed: Any) -> Any:
    """Gives the tensors of a nest as a few strings, since a case has at most ten outputs."""
    tensors = tf.nest.flatten(parsed, expand_composites=True)
    return tf.stack(
        [tf.strings.format("{} {}", [tf.shape(each), tf.reshape(each, [-1])], summarize=-1) for each in tensors]
    )


def examples() -> Iterator[Case]:
    io = tf.io
    plain = text([example({}, f=[1.5, 2.0], i=[1, 2, 3, 4], s=[b"a", b"\xff"]), example({}, f=[], i=[5, 6], t=[b"x"])])
    fixed = {"f": io.FixedLenFeature([2], tf.float32, [7.0, 8.0]), "s": io.VarLenFeature(tf.string)}
    open_sized = {"i": io.FixedLenSequenceFeature([2], tf.int64, True, -1), "t": io.RaggedFeature(tf.string)}
    wanted = fixed | open_sized
    for given in (plain, plain[:0]):
        yield Case("ParseExampleV2", lambda x: parts(io.parse_example(x, wanted)), (given,))
    yield Case("ParseExampleV2", lambda x: parts(io.parse_single_example(x[0], wanted)), (plain,))
    dense = {"dense_defaults": [floats([7, 8]), longs(-1)], "dense_shapes": [[2], [None]]}
    keys = {"sparse_keys": ["s", "t"], "sparse_types": [tf.string] * 2, "dense_keys": ["f", "i"]}

    def raw(op: Any, x: Any, **attributes: Any) -> Any:
        return parts(op(serialized=x, **attributes))

    def plain_op(op: Any, x: Any, **more: Any) -> Any:
        return raw(op, x, **keys, **dense, **more)

    yield Case("ParseExample", functools.partial(plain_op, tf.raw_ops.ParseExample, names=[]), (plain,))
    single = functools.partial(plain_op, tf.raw_ops.ParseSingleExample, num_sparse=2)
    yield Case("ParseSingleExample", single, (text(plain[0]),))

    first = example({"d": [[1, 2], [3, 4]], "v": [[b"a"], [], [b"b", b"c"]], "r": [[1.5], []]}, f=[1.0, 2.0], s=[b"z"])
    sequences = text([first, example({"v": [[b"e"]], "r": [[2.5, 3.5]]}, f=[3.0, 4.0], t=[b"y"])])
    context = fixed | {"t": io.RaggedFeature(tf.string, row_splits_dtype=tf.int64)}
    lists = {"d": io.FixedLenSequenceFeature([2], tf.int64, True), "v": io.VarLenFeature(tf.string)}
    lists["r"] = io.RaggedFeature(tf.float32)
    yield Case("ParseSequenceExampleV2", lambda x: parts(io.parse_sequence_example(x, context, lists)), (sequences,))
    one = text(first)
    yield Case("ParseSequenceExampleV2", lambda x: parts(io.parse_single_sequence_example(x, context, lists)), (one,))
    old: dict[str, Any] = {"debug_name": "", "feature_list_dense_missing_assumed_empty": ["d"]}
    old |= {"context_sparse_keys": ["s"], "context_sparse_types": [tf.string]}
    old |= {"context_dense_keys": ["f"], "context_dense_defaults": [[0.0, 0.0]], "context_dense_shapes": [[2]]}
    old |= {"feature_list_sparse_keys": ["v"], "feature_list_sparse_types": [tf.string]}
    old |= {"feature_list_dense_keys": ["d"], "feature_list_dense_types": [tf.int64]}
    old |= {"feature_list_dense_shapes": [[2]]}
    whole_one = text(example({"d": [[1, 2]], "v": [[b"a"], [b"b", b"c"]]}, f=[1.0, 2.0], s=[b"z"]))
    yield Case(
        "ParseSingleSequenceExample", functools.partial(raw, tf.raw_ops.ParseSingleSequenceExample, **old), (whole_one,)
    )
    old |= {f"N{group}_{form}": 1 for group in ("context", "feature_list") for form in ("sparse", "dense")}
    batched = functools.partial(raw, tf.raw_ops.ParseSequenceExample, **old | {"debug_name": []})
    yield Case("ParseSequenceExample", batched, (sequences,))


def png(colour: int, depth: int, **chunks: bytes) -> np.ndarray:
    """A 3 by 8 image of random samples, which begins with a pixel of zeros."""
    row = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour] * depth
    samples = whole(0, 256, 3, row + 1).astype(np.uint8)
    samples[:, 0] = samples[0, : 1 + (row + 7) // 8] = 0
    header = struct.pack(">IIBBBBB", 8, 3, depth, colour, 0, 0, 0)
    body = {"IHDR": header, **chunks, "IDAT": zlib.compress(samples.tobytes()), "IEND": b""}
    named = [name.encode() + data for name, data in body.items()]
    framed = [struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in named]
    return text(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def bmp(bits: int, height: int) -> np.ndarray:
    pixels = whole(0, 256, abs(height), (3 * bits + 31) // 32 * 4).astype(np.uint8).tobytes()
    palette = b"".join(bytes([grey] * 3 + [0]) for grey in range(256 if bits == 8 else 0))
    start = 54 + len(palette)
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", start + len(pixels), start, 40, 3, height, 1, bits)
    return text(header + palette + pixels)


def gif() -> np.ndarray:
    """Two frames, the second smaller and partly transparent. With 7-bit colours, each code is a byte."""

    def frame(left: int, width: int, colours: list[int]) -> bytes:
        codes = bytes([128, *colours, 129])
        place = struct.pack("<cHHHHB", b",", left, 0, width, 2, 0)
        return b"!\xf9\x04\x01\0\0\x05\0" + place + bytes([7, len(codes)]) + codes + b"\0"

    start = struct.pack("<6sHHBBB", b"GIF89a", 3, 2, 0xF6, 0, 0) + whole(0, 256, 384).astype(np.uint8).tobytes()
    return text(start + frame(0, 3, [1, 2, 3, 4, 5, 6]) + frame(1, 2, [9, 5, 5, 8]) + b";")


def images() -> Iterator[Case]:
    def every_depth(x: Any) -> Any:
        return [tf.io.decode_png(x, channels, dtype) for channels in (0, 1, 3, 4) for dtype in (tf.uint8, tf.uint16)]

    palette = whole(0, 256, 48).astype(np.uint8).tobytes()
    files = [png(*form) for form in ((0, 2), (0, 16), (2, 8), (2, 16), (4, 8), (6, 8))]
    files += [png(3, 4, PLTE=palette), png(3, 4, PLTE=palette, tRNS=b"\x09\x80"), png(2, 8, sRGB=b"\0")]
    files += [png(0, 4, tRNS=bytes(2)), png(2, 8, tRNS=bytes(6)), png(2, 8, gAMA=struct.pack(">I", 55000))]
    for file in files:
        yield Case("DecodePng", every_depth, (file,))
    picture = whole(0, 256, 11, 13, 3).astype(np.uint8)
    exact: dict[str, Any] = {"dct_method": "INTEGER_ACCURATE"}
    for options in ({}, {"progressive": True}, {"chroma_downsampling": False}):
        file = text(tf.io.encode_jpeg(picture, optimize_size=True, **options).numpy())
        yield from ops("DecodeJpeg", file, **exact)
    yield from ops("DecodeJpeg", file, channels=1, **exact)
    yield from ops("DecodeAndCropJpeg", file, Fixed(ints([2, 3, 9, 5])), **exact)
    yield from ops("ExtractJpegShape", file)
    yield from ops("DecodeJpeg", text(tf.io.encode_jpeg(picture[..., :1]).numpy()), channels=3, **exact)
    for bits, height, channels in ((24, 2, 0), (24, -2, 4), (32, 2, 0), (32, 2, 3), (8, 2, 0)):
        yield from ops("DecodeBmp", bmp(bits, height), channels=channels)
    yield from ops("DecodeGif", gif())
    for file in (gif(), files[2], bmp(24, 2)):
        for dtype in (tf.uint16, tf.float32):
            yield from ops("DecodeImage", file, channels=3, dtype=dtype, expand_animations=False)


if __name__ == "__main__":
    write("string", strings, numerals, code_points, hashes, payloads, examples, images)
