"""Reads a command line of `ptoas`, and as much of its input as it takes to say whose it is."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

_BYTECODE = (b"PTOBC\0", b"ML\xefR")
_VMI = re.compile(rb"^(?:(?!//).)*?\bpto\.vmi\.", re.MULTILINE)
_FALSE = ("false", "0")
# The options that we read, which may have their value in the next word.
_VALUED = ("o", "pto-arch", "pto-backend")


class Invocation:
    """Options are LLVM's: one dash or two, and `=VALUE` or a word of its own."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.arguments = list(arguments)
        self._options: dict[str, str] = {}
        self._files: list[int] = []
        words = iter(enumerate(arguments))
        for position, word in words:
            if word == "--":
                self._files += [position for position, _ in words]
            elif word.startswith("-"):
                name, equals, value = word.lstrip("-").partition("=")
                if name in _VALUED and not equals:
                    _, value = next(words, (0, ""))
                self._options[name] = value
            elif word.startswith("@") or Path(word).is_file():  # Else it is an option's value.
                self._files.append(position)

    @property
    def input(self) -> str | None:
        return self.arguments[self._files[0]] if len(self._files) == 1 else None

    @property
    def asks_version(self) -> bool:
        return "version" in self._options

    @property
    def may_alias(self) -> bool:
        """Today's `ptoas` takes unknown pointers to overlap, unless this flag says not to."""
        return self._options.get("enable-vecscope-mem-bar", "true").lower() not in _FALSE

    def with_input(self, path: Path) -> list[str]:
        arguments = list(self.arguments)
        arguments[self._files[0]] = str(path)
        return arguments

    def why_not_ours(self) -> str | None:
        """None if the call compiles VMI for an A5's vector core."""
        if any(self.arguments[position].startswith("@") for position in self._files):
            return "its arguments are in a response file"
        if self.input is None:
            return "several input files" if self._files else "no input file"
        output = self._options.get("o")
        if output and Path(output).exists() and Path(output).samefile(self.input):
            return "its output replaces its input"  # A failed try would leave no original.
        text = Path(self.input).read_bytes()
        if text.startswith(_BYTECODE):
            return "bytecode"
        if b"pto.vmi." not in text or not _VMI.search(text):
            return "no VMI"
        if other := self._other_than("a5", "pto-arch", "target_arch", text):
            return f"the architecture is {other}"
        if other := self._other_than("vpto", "pto-backend", "backend", text):
            return f"the back end is {other}"
        return None

    def _other_than(self, ours: str, option: str, attribute: str, text: bytes) -> str | None:
        """The command line overrides the attributes, of which each nested module may have one."""
        pattern = rb'pto\.%b"?\s*=\s*"(\w+)"' % attribute.encode()
        written = [word.decode() for word in re.findall(pattern, text)]
        named = [self._options[option]] if option in self._options else written
        return named[0] if named and ours not in map(str.lower, named) else None
