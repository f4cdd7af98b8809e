"""The attributes of an estimator in a skops file, read with neither skops nor its library."""

import io
import json
import zipfile
from collections.abc import Collection
from types import SimpleNamespace

import numpy as np

from costopt.hints import Plain

# The types whose attributes mean what the converters take them to mean.
_PARTS = {"AdaBoostClassifier", "DecisionTreeClassifier", "Pipeline"}
_NODE_FIELDS = {"children_left": "left_child", "children_right": "right_child"}


def read_attributes(data: bytes, names: Collection[str]) -> SimpleNamespace | None:
    """Return plain attributes in place of objects, or None unless the type is one of `names`."""
    archive = zipfile.ZipFile(io.BytesIO(data))

    def read(node: Plain) -> Plain:
        loader, content = node["__loader__"], node.get("content")
        if loader == "JsonNode":
            return json.loads(content)
        if loader == "NdArrayNode" and node["type"] == "numpy":
            return np.load(io.BytesIO(archive.read(node["file"])), allow_pickle=False)
        if loader in ("ListNode", "TupleNode"):
            return [read(item) for item in content]
        if loader == "DictNode":
            return {key: read(item) for key, item in content.items()}
        if loader == "TreeNode":
            state = read(content)
            fields = {name: state["nodes"][name] for name in state["nodes"].dtype.names}
            fields |= {name: fields[stored] for name, stored in _NODE_FIELDS.items()}
            return SimpleNamespace(value=state["values"], **fields)
        library = node["__module__"].partition(".")[0]
        is_known = node["__class__"] in {*names, *_PARTS} and library in ("sklearn", "imblearn")
        return SimpleNamespace(**read(content)) if loader == "ObjectNode" and is_known else None

    with archive:
        root = json.loads(archive.read("schema.json"))
        return read(root) if root["__class__"] in names else None
