"""The `{-# dialect_resources ... #-}` section of a file, which holds the data of `dense_resource` constants.

A reader attaches each blob to the attributes that name it, so an op can move to another module on its own. A printer
names each blob after its content, and writes the section after the module.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator

from mxfuzz.compiler.ir import attributes as a
from mxfuzz.compiler.ir.ops import Op
from mxfuzz.compiler.ir.scanner import STRING
from mxfuzz.compiler.ir.types import Scalar

# Text without this uses no resource.
RESOURCE = "dense_resource<"
# A blob starts with its alignment, as a little-endian integer of this many bytes.
ALIGNMENT_BYTES = 4
_SECTION = re.compile(rf"{STRING.pattern}|//[^\n]*|\{{-#(.*?)(?:#-\}}|\Z)", re.DOTALL)
_GROUP = re.compile(r"\bbuiltin\s*:\s*\{([^}]*)")
_ENTRY = re.compile(rf'({STRING.pattern}|(?<![\w$.])[\w$.]++)\s*:\s*"0x([0-9A-Fa-f]*+)"')


def read_blobs(text: str) -> dict[str, bytes]:
    """The builtin dialect's blobs in a text, by name. A blob that is cut short is left out."""
    if "{-#" not in text:
        return {}
    groups = (group for section in _SECTION.findall(text) for group in _GROUP.findall(re.sub("//.*", "", section)))
    return {
        name.strip('"'): bytes.fromhex(digits)
        for group in groups
        for name, digits in _ENTRY.findall(group)
        if len(digits) % 2 == 0 and len(digits) >= 2 * ALIGNMENT_BYTES
    }


def blob_name(blob: bytes) -> str:
    return f"blob_{hashlib.sha256(blob).hexdigest()[:16]}"


def blob_of(value: a.Dense) -> bytes:
    """The alignment, then every element in whole bytes, little-endian. A resource has no short form for a splat."""
    assert isinstance(value.type.element, Scalar)
    step = (value.type.element.width + 7) // 8
    data = b"".join(lane.to_bytes(step, "little") for lane in value.bits)
    alignment = 1 << (step - 1).bit_length()
    return alignment.to_bytes(ALIGNMENT_BYTES, "little") + data * (value.type.size // len(value.bits))


def _blobs(values: Iterable[a.Attribute]) -> Iterator[bytes]:
    for value in values:
        if isinstance(value, a.Dense) and value.resource:
            yield blob_of(value)
        elif isinstance(value, a.OpaqueAttr) and value.blob:
            yield value.blob
        elif isinstance(value, tuple):
            yield from _blobs(value)
        elif isinstance(value, a.Dictionary):
            yield from _blobs(entry for _, entry in value.entries)


def with_resources(text: str, module: Op) -> str:
    """Add the section that the printed `text` of a module needs, if it needs one."""
    if RESOURCE not in text:
        return text
    forms = dict.fromkeys(op.form for op in (module, *module.walk()))
    blobs = dict.fromkeys(blob for form in forms for blob in _blobs(form.attrs.values()))
    entries = ",\n".join(f'      {blob_name(blob)}: "0x{blob.hex().upper()}"' for blob in blobs)
    section = f"\n{{-#\n  dialect_resources: {{\n    builtin: {{\n{entries}\n    }}\n  }}\n#-}}\n"
    return text + section if blobs else text
