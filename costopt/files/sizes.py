"""How large a file may be once unpacked."""

from pathlib import Path

from costopt.errors import InputError

MAX_BYTES = 8 * 2**30
MAX_EXPANSION = 200
_ALWAYS_ALLOWED = 256 * 2**20


def check_size(path: Path, size: int) -> None:
    limit = min(MAX_BYTES, max(_ALWAYS_ALLOWED, MAX_EXPANSION * path.stat().st_size))
    if size > limit:
        raise InputError(
            f"{path} unpacks to more than {limit / 2**20:,.0f} MB. The limit is "
            f"{MAX_BYTES // 2**30} GB, and {MAX_EXPANSION} times a compressed file's size. "
            "Split or unpack the file, or load it yourself and use costopt from Python."
        )
