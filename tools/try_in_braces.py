"""Finds a TRY that follows another member in an aggregate's braces. GCC leaks that member."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

COMMENT_OR_TEXT = re.compile(r"""//.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""")
BEFORE_A_BLOCK = re.compile(
    r"([)\];:]|\b(else|try|do|const|override|final|mutable|noexcept)|-> *[\w:<>, *&]+)\s*$"
)


@dataclass
class Bracket:
    is_block: bool = False
    is_call: bool = False
    has_member: bool = False


def leaks(brackets: list[Bracket]) -> bool:
    for bracket in reversed(brackets):
        if bracket.is_block:
            return False
        if bracket.has_member and not bracket.is_call:
            return True
    return False


def leaking_lines(source: str) -> Iterator[int]:
    code = COMMENT_OR_TEXT.sub("", source)
    brackets = [Bracket(is_block=True)]
    for token in re.finditer(r"[{}();,]|\bTRY\b", code):
        at = token.start()
        match token[0]:
            case "{":
                brackets.append(Bracket(bool(BEFORE_A_BLOCK.search(code, max(at - 100, 0), at))))
            case "(":
                brackets.append(Bracket(is_call=True))
            case "}" | ")" if len(brackets) > 1:
                brackets.pop()
            case ";":
                brackets[-1].is_block = True
            case ",":
                brackets[-1].has_member = True
            case "TRY" if leaks(brackets):
                yield code.count("\n", 0, at) + 1


def main(names: Iterable[str]) -> str | None:
    """The complaint, if there is one."""
    found = [
        f"{name}:{line}: if this TRY returns, the members before it leak. Take its value first."
        for name in names
        for line in leaking_lines(Path(name).read_text())
    ]
    return "\n".join(found) or None


if __name__ == "__main__":
    sys.exit(main(sys.stdin.read().splitlines()))
