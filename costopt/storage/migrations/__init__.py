"""Bringing older records up to the current format."""

from costopt.errors import InputError
from costopt.hints import Plain
from costopt.storage.migrations import version_1

FORMAT_VERSION = 2
# Each step takes a file's kind, its content and its arrays' bytes, and gives the next version's.
_STEPS = {1: version_1.upgrade}


def migrated(kind: str, content: Plain, version: int, source: object, blob: bytes = b"") -> Plain:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{source} has format version {version}, from a newer costopt; this one reads up to "
            f"version {FORMAT_VERSION}. Upgrade costopt."
        )
    for step in range(version, FORMAT_VERSION):
        content = _STEPS[step](kind, content, blob)
    return content
