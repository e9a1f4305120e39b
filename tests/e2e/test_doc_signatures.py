"""The signatures in docs/sdk.md are those of the SDK's source, and none is left out."""

import ast
import re
from collections import defaultdict

from tests.support.harness import ROOT
from tests.support.manual import blocks_of

BLOCKS = blocks_of(ROOT / "docs/sdk.md")


def shown_in(language):
    assert {block.language for block in BLOCKS} == {"python", "cpp"}
    return "\n".join(block.text for block in BLOCKS if block.language == language)


def python_members(source):
    """Each class's public members, without `self`, and with properties as attributes."""
    classes = {}
    for owner in ast.parse(source.replace("builtins.", "")).body:
        if not isinstance(owner, ast.ClassDef):
            continue
        members, overloaded = classes.setdefault(owner.name, set()), set()
        for member in owner.body:
            if isinstance(member, ast.AnnAssign):
                members.add(ast.unparse(member))
            if not isinstance(member, ast.FunctionDef) or re.match("_[a-z]", member.name):
                continue
            decorators = [ast.unparse(decorator) for decorator in member.decorator_list]
            arguments = re.sub(r"^self(, )?", "", ast.unparse(member.args))
            if "property" in decorators:
                members.add(f"{member.name}: {ast.unparse(member.returns)}")
            elif "overload" in decorators or member.name not in overloaded:
                members.add(f"{member.name}({arguments}) -> {ast.unparse(member.returns)}")
            if "overload" in decorators:
                overloaded.add(member.name)
    return classes


def test_python():
    package = ROOT / "sdk/python/tailrace"
    real = python_members((package / "_native.pyi").read_text())
    real |= python_members((package / "_handler.py").read_text())
    real |= python_members((package / "_aggregate.py").read_text())
    real["Setup"] = {member for member in real["Setup"] if not member.startswith("__init__")}
    shown = python_members(re.sub(r"(def .*)", r"\1: ...", shown_in("python")))
    exported = set(re.findall(r'"(\w+)",', (package / "__init__.py").read_text()))
    in_prose = {"Clock", "HandlerError", "RunInfo"}
    assert shown == {name: real[name] for name in exported - in_prose}


def cpp_members(source):
    """Each class's public methods and fields, without constructors, bodies and qualifiers."""
    source = re.sub(r"//.*|/\*|\*/|tailrace::|template <.*", "", source)
    classes = defaultdict(set)
    for name, body in re.findall(
        r"^(?:class|struct) (\w+)[^;\n]*\{\n(.*?)^\};", source, re.S | re.M
    ):
        public = re.split(r"^ (?:private|protected):", body, flags=re.M)[0]
        for member in re.findall(r"^  (\w[^(;=\n]*(?:\([^)]*\))?)", public, re.M):
            if not re.match(rf"using |explicit |virtual ~|{name}\(", member):
                classes[name].add(" ".join(member.split()))
    return classes


def test_cpp():
    headers = sorted((ROOT / "sdk/cpp/tailrace").glob("*.h"))
    real = cpp_members("\n".join(header.read_text() for header in headers))
    for derived in ("ValueState", "ListState", "MapState"):
        real[derived] |= real["Variable"]
    shown = cpp_members(shown_in("cpp"))
    assert len(shown) >= 10
    assert shown == {name: real[name] for name in shown}
