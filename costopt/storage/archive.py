"""A zip of one JSON record and its raw arrays, never a pickle. kinds.py lists the records."""

import dataclasses
import io
import json
import zipfile
import zlib
from importlib.metadata import version
from typing import IO, TypeVar

import numpy as np
from scipy import sparse

from costopt import __version__
from costopt.errors import InputError
from costopt.hints import FilePath, Plain
from costopt.storage.foreign import Trusted, load_estimator
from costopt.storage.kinds import KIND_OF, KINDS
from costopt.storage.migrations import FORMAT_VERSION, migrated

T = TypeVar("T")
MAX_BYTES = 4 * 2**30
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, OSError)


def library_versions() -> dict[str, str]:
    names = ("numpy", "pandas", "scikit-learn", "imbalanced-learn", "lightgbm", "optuna")
    return {"costopt": __version__} | {name: version(name) for name in names}


def write_archive(file: IO[bytes], value: object) -> None:
    blob = io.BytesIO()
    document = {"format": f"costopt {KIND_OF[type(value)]}", "format_version": FORMAT_VERSION}
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("content.json", json.dumps(document | {"content": _record(value, blob)}))
        archive.writestr("arrays.bin", blob.getvalue())


def read_archive(source: FilePath | IO[bytes], wanted: type[T], trusted: Trusted | None = ()) -> T:
    """`trusted=None` trusts every type, and is for reading back what was just written."""
    kind = KIND_OF[wanted]
    try:
        with zipfile.ZipFile(source) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{source} unpacks to more than the limit of 4 GB.")
            document, blob = json.loads(archive.read("content.json")), archive.read("arrays.bin")
        if document["format"] != f"costopt {kind}":
            raise ValueError(f"it holds a {document['format']}")
        record = migrated(kind, document["content"], document["format_version"], source, blob)
        return _value(record, blob, trusted)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"There is no file {source}. Check the path.") from None
    except (*_DAMAGE, RuntimeError) as error:
        raise InputError(
            f"{source} is not a costopt {kind} file, or it is damaged or truncated ({error}). "
            "Check the path, or copy the file again."
        ) from None


def _record(value: object, blob: io.BytesIO) -> Plain:
    def stored(kind: str, data: bytes) -> Plain:
        return {"kind": kind, "at": [blob.tell(), blob.write(data)]}

    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_record(item, blob) for item in value]
    if isinstance(value, dict):
        # As pairs, so that no name of a user's can be taken for a key of the format.
        return {"kind": "mapping", "items": _record(list(value.items()), blob)}
    if isinstance(value, np.ndarray):
        return stored("array", value.tobytes()) | {"dtype": value.dtype.str, "shape": value.shape}
    if isinstance(value, sparse.csr_array):
        parts = _record([value.data, value.indices, value.indptr], blob)
        return {"kind": "sparse", "parts": parts, "shape": value.shape}
    if isinstance(value, bytes):
        return stored("bytes", value)
    if dataclasses.is_dataclass(value) and (kind := KIND_OF.get(type(value))):
        fields = [_record(getattr(value, field.name), blob) for field in dataclasses.fields(value)]
        return {"kind": kind} | dict(zip(KINDS[kind].keys, fields, strict=True))
    import skops.io

    return stored("skops", skops.io.dumps(value))


def _value(record: Plain, blob: bytes, trusted: Trusted | None) -> Plain:
    if isinstance(record, list):
        return [_value(item, blob, trusted) for item in record]
    if not isinstance(record, dict):
        return record
    kind = record["kind"]
    if kind == "mapping":
        return dict(_value(record["items"], blob, trusted))
    if kind == "sparse":
        matrix = sparse.csr_array(
            tuple(_value(record["parts"], blob, trusted)), record["shape"], copy=True
        )
        matrix.check_format()
        return matrix
    if kind in KINDS:
        return KINDS[kind].build(*(_value(record[key], blob, trusted) for key in KINDS[kind].keys))
    data = blob[record["at"][0] : sum(record["at"])]
    if kind == "array":
        return np.frombuffer(data, record["dtype"]).reshape(record["shape"])
    return load_estimator(data, trusted) if kind == "skops" else data
