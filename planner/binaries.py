"""Names a file that is not text by its first bytes, and says what to do with it."""

from __future__ import annotations

import re
from typing import NamedTuple

HEAD_BYTES = 4096
ZIP_MARK = b"PK\x03\x04"


class Kind(NamedTuple):
    """`name` completes "this is"."""

    name: str
    hint: str | None = None


_AS_UTF8 = "save it as UTF-8"
_AS_CSV = "save the sheet as CSV"
_UNPACK = "unpack it first"
_COMPILED = "give the source that it was compiled from"
_EXPORT = "give a model as a .pt2 file, which torch.export.save writes"

ARRAY = Kind("one NumPy array (.npy)", "arrays go to --inputs, in a file that numpy.savez writes")
ARRAYS = Kind("an archive of NumPy arrays (.npz)", "arrays go to --inputs")
EXPORTED_PROGRAM = Kind("an exported PyTorch program (.pt2)", "give it as the kernel")
ZIP = Kind("a zip file", _UNPACK)

# A zip file is known by the name of its first member.
_ZIPS = (
    (rb".+\.npy$", ARRAYS),
    (rb"[^/]+/data\.pkl", Kind("a PyTorch checkpoint, from torch.save", _EXPORT)),
    (rb"[^/]+/(data/(weights|constants|sample_inputs)/|models/|archive_format)", EXPORTED_PROGRAM),
    (rb"\[Content_Types\]\.xml|_rels/|docProps/|xl/", Kind("an Office file (.xlsx)", _AS_CSV)),
    (rb"mimetype", Kind("an OpenDocument file (.ods)", _AS_CSV)),
)
_SIGNATURES = (
    (rb"ML\xefR", Kind("MLIR bytecode", "print it as text first, as mlir-opt does")),
    (rb"PTOBC\0", Kind("PTO bytecode", "give the .pto text that it was made from")),
    (rb"BC\xc0\xde", Kind("LLVM bitcode", _COMPILED)),
    (rb"\x7fELF", Kind("compiled code (ELF)", _COMPILED)),
    (rb"[\xce\xcf]\xfa\xed\xfe", Kind("compiled code (Mach-O)", _COMPILED)),
    (rb"\x1f\x8b", Kind("a gzip file", _UNPACK)),
    (rb"BZh\d1AY&SY", Kind("a bzip2 file", _UNPACK)),
    (rb"\xfd7zXZ\0", Kind("an xz file", _UNPACK)),
    (rb"\x28\xb5\x2f\xfd", Kind("a Zstandard file", _UNPACK)),
    (rb".{257}ustar(\0|  \0)", Kind("a tar archive", _UNPACK)),
    (rb"PK(\x03\x04|\x05\x06)", ZIP),
    (rb"\x93NUMPY", ARRAY),
    (rb"\x80[\x02-\x05]", Kind("a Python pickle", "pickles are never opened: they can run code")),
    (rb'.{4}\0{4}\{"', Kind("a file of weights (safetensors)", _EXPORT)),
    (rb"GGUF[\x01-\x08]\0", Kind("a file of weights (GGUF)", _EXPORT)),
    (rb"\x89HDF", Kind("an HDF5 file")),
    (rb"PAR1\x15", Kind("a Parquet file", _AS_CSV)),
    (rb"\xd0\xcf\x11\xe0", Kind("an old Office file (.xls)", _AS_CSV)),
    (rb"%PDF-\d", Kind("a PDF file")),
    (rb"\x89PNG", Kind("a PNG image")),
    (rb"\xff\xd8\xff", Kind("a JPEG image")),
    (rb"\xff\xfe\0\0|\0\0\xfe\xff", Kind("UTF-32 text", _AS_UTF8)),
    (rb"([\t-~]\0){2}|(\0[\t-~]){2}", Kind("UTF-16 text with no byte-order mark", _AS_UTF8)),
)


def kind_of(content: bytes) -> Kind | None:
    """None if it starts as none that we know. No text that we read starts as one of them."""
    head = content[:HEAD_BYTES]
    if head.startswith(ZIP_MARK):
        name_length = int.from_bytes(head[26:28], "little")
        first_member = head[30 : 30 + name_length]
        return next((kind for name, kind in _ZIPS if re.match(name, first_member)), ZIP)
    return next((kind for mark, kind in _SIGNATURES if re.match(mark, head, re.DOTALL)), None)
