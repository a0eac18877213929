"""Writes images.zip for ImageFileTest: small images of every kind, and the RGBA that each should give.

Run it from the project's root with Pillow, tifffile and imagecodecs installed. The expected pixels
are Pillow's, turned upright. Pillow cannot read most deep images, so theirs are the written samples.
"""

import io
import struct
import zipfile
from collections.abc import Iterator
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps

ARCHIVE = "cli/src/test/resources/dev/tenon/cli/images.zip"
ORIENTATION = 0x112
DEEP = np.random.default_rng(0).integers(0, 1 << 16, (6, 10, 4), np.uint16)
BYTES = (DEEP >> 8).astype(np.uint8)
RGBA = Image.fromarray(BYTES)
RGB = RGBA.convert("RGB")
CMYK = Image.frombytes("CMYK", RGBA.size, RGBA.tobytes())


def wide_gamut_profile() -> bytes:
    """sRGB's profile with the primaries of Display P3."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {b"rXYZ": (0.515, 0.241, -0.001), b"gXYZ": (0.292, 0.692, 0.042), b"bXYZ": (0.157, 0.067, 0.784)}
    for tag, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(each * 65536) for each in xyz))
    return bytes(profile)


def saved(image: Image.Image, extension: str, **options: Any) -> bytes:
    out = io.BytesIO()
    image.save(out, Image.registered_extensions()[f".{extension}"], **options)
    return out.getvalue()


def tiff(samples: NDArray[Any], **options: Any) -> bytes:
    out = io.BytesIO()
    tifffile.imwrite(out, samples, **options)
    return out.getvalue()


def ordinary() -> Iterator[tuple[str, bytes]]:
    modes = {"png": "1 L LA P RGB RGBA", "tiff": "1 L LA P PA RGB RGBA RGBX", "bmp": "1 L P RGB", "gif": "L P"}
    for extension, names in modes.items():
        for mode in names.split():
            image = (RGB.quantize(40) if mode.startswith("P") else RGBA).convert(mode)
            if mode == "PA":
                image.putalpha(RGBA.getchannel("A"))
            yield f"{mode}.{extension}", saved(image, extension)
    for extension in ("jpg", "png", "tiff"):
        yield f"p3.{extension}", saved(RGB, extension, icc_profile=wide_gamut_profile())
        yield f"bad-profile.{extension}", saved(RGB, extension, icc_profile=b"nonsense" * 20)
        for orientation in range(1, 9):
            exif = Image.Exif()
            exif[ORIENTATION] = orientation
            yield f"turned-{orientation}.{extension}", saved(RGB, extension, exif=exif)
    for subsampling in range(3):
        yield f"rgb-{subsampling}.jpg", saved(RGB, "jpg", subsampling=subsampling)
        yield f"cmyk-{subsampling}.jpg", saved(CMYK, "jpg", subsampling=subsampling)
    yield "grey.jpg", saved(RGB.convert("L"), "jpg")
    yield "progressive.jpg", saved(RGB, "jpg", progressive=True)
    yield "no-chroma.jpg", saved(RGB, "jpg", keep_rgb=True)
    yield "ycck.jpg", bytes(imagecodecs.jpeg8_encode(BYTES, colorspace="cmyk", outcolorspace="ycck"))
    yield "cmyk.tiff", saved(CMYK, "tiff")
    for compression in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg"):
        yield f"{compression}.tiff", saved(RGB, "tiff", compression=compression)
    yield "p3-jpeg.tiff", saved(RGB, "tiff", compression="jpeg", icc_profile=wide_gamut_profile())
    yield "cmyk-jpeg.tiff", saved(CMYK, "tiff", compression="jpeg")
    yield "ycbcr-jpeg.tiff", tiff(BYTES[..., :3], compression="jpeg", subsampling=(1, 1))
    yield (
        "p3-ycbcr-jpeg.tiff",
        tiff(BYTES[..., :3], compression="jpeg", subsampling=(1, 1), iccprofile=wide_gamut_profile()),
    )
    yield "grey-jpeg.tiff", saved(RGB.convert("L"), "tiff", compression="jpeg")
    yield "p3-palette.tiff", saved(RGB.quantize(40), "tiff", icc_profile=wide_gamut_profile())
    yield "p3-alpha.tiff", saved(RGBA, "tiff", icc_profile=wide_gamut_profile())
    yield "4-bit.tiff", tiff(BYTES[..., 0] >> 4, bitspersample=4)
    yield "alpha.bmp", saved(RGBA, "bmp")
    yield "fax.tiff", saved(RGB.convert("1"), "tiff", compression="group4")
    yield "big.tiff", tiff(BYTES[..., :3], bigtiff=True)
    yield "planar.tiff", tiff(BYTES[..., :3].transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    yield "tiled.tiff", tiff(BYTES[..., :3], tile=(16, 16))
    yield "white-is-zero.tiff", tiff(BYTES[..., 0], photometric="miniswhite")
    yield "premultiplied.tiff", tiff(np.array(RGBA.convert("RGBa")), extrasamples=["assocalpha"])
    yield "clear-index.gif", saved(RGB.quantize(8), "gif", transparency=2)
    yield "clear-indices.png", saved(RGB.quantize(4), "png", transparency=bytes([0, 90, 255]))
    yield "clear-grey.png", saved(RGB.convert("L"), "png", transparency=RGB.convert("L").getpixel((1, 1)))
    yield "clear-colour.png", saved(RGB, "png", transparency=RGB.getpixel((1, 1)))
    yield "animated.png", saved(RGB, "png", save_all=True, append_images=[ImageOps.invert(RGB)])
    yield "pages.tiff", saved(RGB, "tiff", save_all=True, append_images=[ImageOps.invert(RGB)])
    yield "animated.gif", saved(RGB, "gif", save_all=True, append_images=[ImageOps.invert(RGB)])


def deep() -> Iterator[tuple[str, bytes, NDArray[Any]]]:
    for name, bands in {"grey": [0], "grey-alpha": [0, 3], "rgb": [0, 1, 2], "rgba": [0, 1, 2, 3]}.items():
        samples = np.ascontiguousarray(DEEP[..., bands].squeeze())
        expected = DEEP[..., [0, 1, 2, 3] if 1 in bands else [0, 0, 0, 3]] / 257
        if 3 not in bands:
            expected[..., 3] = 255
        kind = {"photometric": "rgb" if 1 in bands else "minisblack", "extrasamples": ["unassalpha"] * (3 in bands)}
        yield f"16-{name}.png", bytes(imagecodecs.png_encode(samples)), expected
        yield f"16-{name}.tiff", tiff(samples, **kind), expected
        yield (
            f"16-{name}-predicted.tiff",
            tiff(samples, compression="lzw", predictor=True, byteorder=">", **kind),
            expected,
        )
        if 3 not in bands:
            yield f"12-{name}.tiff", tiff(samples >> 4, bitspersample=12, **kind), expected
        for bits in (16, 32) if 3 in bands else (16, 32, 64):
            yield f"float{bits}-{name}.tiff", tiff((samples / 65535).astype(f"float{bits}"), **kind), expected
        yield (
            f"float-{name}-predicted.tiff",
            tiff((samples / 65535).astype("f"), compression="zlib", predictor=True, **kind),
            expected,
        )
        if name == "grey":
            yield "16-white-is-zero.tiff", tiff(~samples, photometric="miniswhite"), expected


def refused() -> Iterator[tuple[str, bytes]]:
    grey = BYTES[..., 0]
    yield "floats-to-255.tiff", tiff(grey.astype(np.float32))
    yield "floats-below-0.tiff", tiff((BYTES[..., :3] / 255 - 0.5).astype(np.float16))
    yield "float-white-is-zero.tiff", tiff(grey.astype(np.float32) / 255, photometric="miniswhite")
    yield "nan.tiff", tiff(np.full(grey.shape, np.nan, np.float32))
    for kind in ("int8", "int16", "int32", "uint32"):
        yield f"{kind}.tiff", tiff(grey.astype(kind))
    yield "lab.tiff", tiff(BYTES[..., :3], photometric="cielab")
    for bands in (2, 3, 4):
        yield f"{bands}-bands.tiff", tiff(BYTES[..., :bands], photometric="minisblack", planarconfig="contig")
    yield "clear-white.png", saved(RGB.convert("1"), "png", transparency=1)
    gif = saved(RGB, "gif")
    yield "small-frame.gif", gif[:6] + struct.pack("<H", 2 * RGB.width) + gif[8:]


def main() -> None:
    files = {f"refused/{name}": data for name, data in refused()}
    upright = [
        (name, data, np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGBA")))
        for name, data in ordinary()
    ]
    for name, data, expected in [*upright, *deep()]:
        out = io.BytesIO()
        np.save(out, expected.round().astype(np.uint8))
        files |= {f"read/{name}": data, f"expected/{name}.npy": out.getvalue()}
    with zipfile.ZipFile(ARCHIVE, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
