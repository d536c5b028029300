"""MLIR's string literals, in which `\\C3` is one byte of UTF-8."""

from __future__ import annotations

import re

_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|.)")
_LETTERS = {b"n": b"\n", b"t": b"\t"}
_NEEDS_ESCAPE = re.compile(rb"[^ !#-\[\]-~]")
_BARE = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)


def unquoted(text: str) -> str:
    """What a literal stands for. A bare word stands for itself."""
    if not text.startswith('"'):
        return text
    if text.isascii() and "\\" not in text:
        return text[1:-1]

    def byte(escape: re.Match[bytes]) -> bytes:
        code = escape[1]
        return bytes.fromhex(code.decode()) if len(code) == 2 else _LETTERS.get(code, code)

    return _ESCAPE.sub(byte, text[1:-1].encode(errors="replace")).decode(errors="backslashreplace")


def quoted(text: str) -> str:
    if _BARE.fullmatch(text):
        return f'"{text}"'
    escaped = _NEEDS_ESCAPE.sub(lambda byte: b"\\%02X" % byte[0][0], text.encode(errors="replace"))
    return f'"{escaped.decode()}"'


def identifier(name: str) -> str:
    """The name of a symbol or an attribute, quoted only where it must be."""
    return name if _BARE.fullmatch(name) else quoted(name)
