"""A file that is not text is named for what it is, wherever it is given."""

import bz2
import gzip
import io
import lzma
import pickle
import tarfile
import zipfile

import numpy as np
import pytest

import planner

CONV = "models/custom/conv_block.json"


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(member):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr(member, "text")

    return written(write)


def tarred(buffer):
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.add(CONV)


FILES = {
    "MLIR bytecode": b"ML\xefR\x0dMLIR19\0\x01",
    "PTO bytecode": b"PTOBC\0\0\0",
    "ELF": b"\x7fELF\x02\x01\x01\0",
    "gzip": gzip.compress(b"module {}"),
    "bzip2": bz2.compress(b"module {}"),
    "xz file": lzma.compress(b"module {}"),
    "tar archive": written(tarred),
    "zip file": zipped("kernel.pto"),
    "(.xlsx)": zipped("[Content_Types].xml"),
    "torch.save": zipped("model/data.pkl"),
    "(.npy)": written(lambda buffer: np.save(buffer, np.zeros(4))),
    "pickle": pickle.dumps({"a": 1}),
    "safetensors": (2).to_bytes(8, "little") + b'{"w":{}}',
    "UTF-32 text": "module {}".encode("utf-32"),
    "UTF-16 text": "module {}".encode("utf-16-be"),
}
READERS = [
    "plan FILE",
    "batch FILE",
    f"plan {CONV} --costs FILE",
    f"plan {CONV} --plan FILE",
    f"plan {CONV} --stagger FILE",
    f"verify {CONV} --emitted FILE",
    f"verify {CONV} --inputs FILE",
    f"whatif {CONV} --sensitivity --weights FILE",
    "calibrate FILE",
]


def refusal(cli, tmp_path, reader, content):
    path = tmp_path / "given"
    path.write_bytes(content)
    status, _, err = cli(*(path if word == "FILE" else word for word in reader.split()))
    assert (status, str(path) in err) == (2, True)
    return err.replace(str(path), "")


@pytest.mark.parametrize("reader", READERS)
def test_each_reader_names_each_kind(cli, tmp_path, reader):
    for name, content in FILES.items():
        err = refusal(cli, tmp_path, reader, content)
        assert name in err
        assert "UTF-8" not in err or name.startswith("UTF")


@pytest.mark.parametrize(
    ("reader", "content", "message"),
    [
        ("plan FILE", written(lambda buffer: np.savez(buffer, a=0)), "NumPy arrays (.npz)"),
        ("calibrate FILE", zipped("model/data/weights/weight_0"), "PyTorch program (.pt2)"),
        ("plan FILE", b"\x08\x09\x12\x07pytorch\xa3", "a binary file"),
        ("plan FILE", b"\0" * 64, "a binary file"),
        ("plan FILE --limit file_bytes=4", FILES["ELF"], "ELF"),
        (f"verify {CONV} --inputs FILE", b"1,2,3\n", "is not an .npz archive"),
    ],
    ids=["npz", "pt2", "unknown", "zeros", "too large", "text for arrays"],
)
def test_files_in_the_wrong_place(cli, tmp_path, reader, content, message):
    err = refusal(cli, tmp_path, reader, content)
    assert (message in err, "UTF-8" in err) == (True, False)


def test_bytes_in_python_are_named_too():
    with pytest.raises(planner.InputError, match="MLIR bytecode"):
        planner.loads(FILES["MLIR bytecode"])
