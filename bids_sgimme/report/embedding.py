"""Figures and data in the form in which a page holds them."""

import base64
import json
import re
import zlib
from html import escape
from typing import Any

#: Data of more characters than this are compressed.
LARGEST_PLAIN = 100_000
_PIXELS_PER_POINT = 4 / 3


def packed(data: Any) -> Any:
    """Return small data as they are, and large data as compressed text that the page unpacks."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    if len(text) <= LARGEST_PLAIN:
        return data
    return base64.b64encode(zlib.compress(text.encode())).decode()


def width_of(svg: str) -> int:
    """Return the width in pixels at which a figure's text has the size that it was drawn for."""
    found = re.match(r'<svg[^>]*\swidth="([\d.]+)pt"', svg)
    return round(float(found[1]) * _PIXELS_PER_POINT) if found else 700


def inline(svg: str, prefix: str) -> str:
    """Make a figure's ids its own, since all figures of a page share one namespace."""

    def rename(tag: re.Match[str]) -> str:
        return re.sub(r'( id="|url\(#|href="#)', rf"\g<1>{prefix}-", tag[0])

    return re.sub(r"<[^>]+>", rename, svg)


def titled(svg: str, title: str) -> str:
    """Put into a figure's file what it shows."""
    start, rest = svg.split(">", 1)
    return f"{start}>\n <title>{escape(title)}</title>{rest}"
