"""Writes samples of more than 8 bits, shaped (h, w, c), which Pillow cannot."""

import io
import struct
import zlib

import cv2
import pytest


def png_chunk(kind, content=b""):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def deep_png(samples, **chunks):
    height, width, channels = samples.shape
    header = struct.pack(">IIBB3x", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels])
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    chunks = {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(kind.encode(), body) for kind, body in chunks.items())


def deep_tiff(samples, **options):
    file, photometric = io.BytesIO(), "rgb" if samples.shape[2] > 2 else "minisblack"
    pytest.importorskip("tifffile").imwrite(
        file, samples.squeeze(), **{"photometric": photometric, **options}
    )
    return file.getvalue()


def with_opencv(suffix, samples, *options):
    """For grey and RGB."""
    return cv2.imencode(suffix, samples[:, :, ::-1], options)[1].tobytes()
