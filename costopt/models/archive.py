"""The file format behind models and run folders: a zip of JSON and raw arrays, never a pickle.

The names in `_TYPES`, and the fields of those classes, are part of the format.
"""

import dataclasses
import io
import json
import os
import zipfile
import zlib
from collections.abc import Collection
from importlib.metadata import version
from typing import IO, Any

import numpy as np

from costopt import __version__
from costopt.decisions.costs import Between, CostTable
from costopt.decisions.labels import Classes
from costopt.decisions.scored import Binned
from costopt.errors import InputError, listing
from costopt.learners.additive import Additive
from costopt.learners.boosters import LightGBMTrees, XGBoostTrees
from costopt.learners.composite import Screened, Sum
from costopt.learners.encoding import Curve, Encoder, TreeView
from costopt.learners.estimators import Wrapped
from costopt.learners.forests import Forest
from costopt.learners.networks import Network
from costopt.tables.cells import Spelling
from costopt.tables.columns import CategoryColumn, DateColumn, NumberColumn
from costopt.tables.schema import Schema

FORMAT_VERSION = 1
MAX_BYTES = 4 * 2**30
_TYPES: dict[str, type] = {
    "additive": Additive,
    "between": Between,
    "binned": Binned,
    "category_column": CategoryColumn,
    "classes": Classes,
    "costs": CostTable,
    "curve": Curve,
    "date_column": DateColumn,
    "encoder": Encoder,
    "forest": Forest,
    "lightgbm": LightGBMTrees,
    "network": Network,
    "number_column": NumberColumn,
    "schema": Schema,
    "screened": Screened,
    "spelling": Spelling,
    "sum": Sum,
    "tree_view": TreeView,
    "wrapped": Wrapped,
    "xgboost": XGBoostTrees,
}
_NAMES = {kind: name for name, kind in _TYPES.items()}
# What the built-in learners need beyond the types that skops trusts by itself.
_ALLOWED = (
    "collections.OrderedDict",
    "imblearn.ensemble._bagging.BalancedBaggingClassifier",
    "imblearn.ensemble._easy_ensemble.EasyEnsembleClassifier",
    "imblearn.ensemble._forest.BalancedRandomForestClassifier",
    "imblearn.ensemble._weight_boosting.RUSBoostClassifier",
    "imblearn.pipeline.Pipeline",
    "imblearn.under_sampling._prototype_selection._random_under_sampler.RandomUnderSampler",
    "sklearn.tree._tree.Tree",
)
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError,
)  # fmt: skip
Trusted = Collection[str | type]


def library_versions() -> dict[str, str]:
    names = ("numpy", "pandas", "scikit-learn", "imbalanced-learn", "lightgbm", "optuna")
    return {"costopt": __version__} | {name: version(name) for name in names}


def write_archive(file: IO[bytes], kind: str, content: dict[str, Any]) -> None:
    blob = io.BytesIO()
    document = {"format": f"costopt {kind}", "format_version": FORMAT_VERSION}
    document["content"] = _encode(content, blob)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("content.json", json.dumps(document))
        archive.writestr("arrays.bin", blob.getvalue())


def read_archive(
    source: str | os.PathLike[str] | IO[bytes], kind: str, trusted: Trusted | None = ()
) -> dict[str, Any]:
    """`trusted=None` trusts every type, and is for reading back what was just written."""
    try:
        with zipfile.ZipFile(source) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{source} unpacks to more than the limit of 4 GB.")
            document = json.loads(archive.read("content.json"))
            if document["format"] != f"costopt {kind}":
                raise ValueError(f"it holds a {document['format']}")
            check_version(document["format_version"], source)
            return dict(_decode(document["content"], archive.read("arrays.bin"), trusted))
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"There is no file {source}. Check the path.") from None
    except (*_DAMAGE, OSError) as error:
        raise InputError(
            f"{source} is not a costopt {kind} file, or it is damaged or truncated ({error}). "
            "Check the path, or copy the file again."
        ) from None


def check_version(found: int, source: Any) -> None:
    if found > FORMAT_VERSION:
        raise InputError(
            f"{source} has format version {found}, from a newer costopt; this one reads up to "
            f"version {FORMAT_VERSION}. Upgrade costopt."
        )


def _encode(value: Any, blob: io.BytesIO) -> Any:
    def stored(data: bytes) -> list[int]:
        return [blob.tell(), blob.write(data)]

    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_encode(item, blob) for item in value]
    if isinstance(value, dict):
        return {key: _encode(item, blob) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return {"$": "array", "dtype": value.dtype.str, "shape": value.shape} | {
            "at": stored(value.tobytes())
        }
    if isinstance(value, bytes):
        return {"$": "bytes", "at": stored(value)}
    if type(value) in _NAMES:
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"$": _NAMES[type(value)]} | _encode(fields, blob)
    import skops.io

    return {"$": "skops", "at": stored(skops.io.dumps(value))}


def _decode(value: Any, blob: bytes, trusted: Trusted | None) -> Any:
    if isinstance(value, list):
        return [_decode(item, blob, trusted) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value.pop("$", None)
    if kind in ("array", "bytes", "skops"):
        start, size = value["at"]
        data = blob[start : start + size]
        if kind == "array":
            return np.frombuffer(data, value["dtype"]).reshape(value["shape"])
        return data if kind == "bytes" else _load_estimator(data, trusted)
    fields = {key: _decode(item, blob, trusted) for key, item in value.items()}
    return fields if kind is None else _TYPES[kind](**fields)


def _load_estimator(data: bytes, trusted: Trusted | None) -> Any:
    import skops.io

    needed = skops.io.get_untrusted_types(data=data)
    if trusted is not None:
        trusted = [trusted] if isinstance(trusted, str | type) else trusted
        named = {t if isinstance(t, str) else f"{t.__module__}.{t.__name__}" for t in trusted}
        if unknown := sorted(set(needed) - named - set(_ALLOWED)):
            raise InputError(
                f"This file holds types that costopt does not trust by default: "
                f"{listing(unknown, 20)}. If you trust its author, "
                "name them in trusted= (--trusted)."
            )
    try:
        return skops.io.loads(data, trusted=needed)
    except (ImportError, AttributeError) as error:
        raise InputError(f"A type in this file cannot be imported ({error}). Install it.") from None
