"""Our dataclasses as files that other programs can open, and that read back exactly.

A value becomes ``NAME.json``, field by field. Its time series and other matrices go into
``NAME.npz`` beside it, under the keys that the JSON names.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.io.files import replacing, write_text

#: Marks an object that stands for something that JSON lacks.
TYPE = "@type"
_PACKAGE = "bids_sgimme."
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}

Arrays = dict[str, np.ndarray]


def _column(values: "pd.Series[Any] | pd.Index") -> dict[str, Any]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        own = pd.Categorical(values)
        parts = {"values": own.codes.tolist(), "categories": own.categories, "ordered": own.ordered}
    else:
        parts = {"values": values.tolist(), "dtype": str(values.dtype)}
    return {"name": values.name} | parts


def _values(column: dict[str, Any], kind: Any = pd.Series) -> Any:
    if "categories" in column:
        levels = pd.CategoricalDtype(column["categories"], column["ordered"])
        return kind(pd.Categorical.from_codes(column["values"], dtype=levels), name=column["name"])
    return kind(column["values"], dtype=column["dtype"], name=column["name"])


def _of_pandas(value: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(value, pd.RangeIndex):
        return "RangeIndex", {key: getattr(value, key) for key in ("start", "stop", "step", "name")}
    if isinstance(value, pd.MultiIndex):
        return "MultiIndex", {"levels": [value.get_level_values(k) for k in range(value.nlevels)]}
    if isinstance(value, pd.Index):
        return "Index", _column(value)
    if isinstance(value, pd.Series):
        return "Series", {"index": value.index} | _column(value)
    parts = {"columns": value.columns, "index": value.index, "attrs": value.attrs}
    if value.size and (value.dtypes == np.float64).all():
        return "DataFrame", parts | {"matrix": value.to_numpy()}
    return "DataFrame", parts | {"data": [_column(column) for _, column in value.items()]}


def _data_frame(parts: dict[str, Any]) -> pd.DataFrame:
    if "matrix" in parts:
        table = pd.DataFrame(parts["matrix"], parts["index"], parts["columns"], copy=False)
    else:
        columns = dict(enumerate(map(_values, parts["data"])))
        table = pd.DataFrame(columns, index=pd.RangeIndex(len(parts["index"])))
        table.index, table.columns = parts["index"], parts["columns"]
    table.attrs = parts["attrs"]
    return table


def _parts(value: Any, arrays: Arrays) -> tuple[str, dict[str, Any]]:
    """Return the name of a value's type, and what it is made of."""
    kind = type(value)
    ours = f"{kind.__module__.removeprefix(_PACKAGE)}:{kind.__qualname__}"
    if isinstance(value, Enum):
        return ours, {"value": value.value}
    if isinstance(value, Reason):
        return "Reason", {"cause": value.cause, "text": str(value)}
    if is_dataclass(value):
        return ours, {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return ours, value._asdict()
    if isinstance(value, pd.DataFrame | pd.Series | pd.Index):
        return _of_pandas(value)
    if isinstance(value, np.ndarray) and value.dtype != object:
        arrays[key := f"array{len(arrays)}"] = value
        return "array", {"key": key}
    if isinstance(value, np.ndarray):
        return "objects", {"values": value.tolist()}
    if isinstance(value, Mapping):
        return "dict", {"values": [list(item) for item in value.items()]}
    if kind.__name__ in _COLLECTIONS:
        return kind.__name__, {"values": list(value)}
    if isinstance(value, Path):
        return "Path", {"value": str(value)}
    if isinstance(value, float | Named | pd.Timestamp) or value is pd.NA or value is pd.NaT:
        return kind.__name__, {"value": str(value)}
    raise TypeError(f"A {kind.__name__} cannot be saved as JSON.")


def _encoded(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    if isinstance(value, list):
        return [_encoded(item, arrays) for item in value]
    if isinstance(value, dict) and TYPE not in value and all(type(key) is str for key in value):
        return {key: _encoded(item, arrays) for key, item in value.items()}
    name, parts = _parts(value, arrays)
    return {TYPE: name} | {key: _encoded(item, arrays) for key, item in parts.items()}


def _decoded(parts: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Any:
    match name := parts.pop(TYPE, None):
        case None:
            return parts
        case "array":
            return arrays[parts["key"]]
        case "objects":
            return np.array(parts["values"], object)
        case "dict":
            return dict(parts["values"])
        case "tuple" | "set" | "frozenset":
            return _COLLECTIONS[name](parts["values"])
        case "Reason":
            return Reason.saved(**parts)
        case "Named":
            return Named(parts["value"])
        case "Path":
            return Path(parts["value"])
        case "float":
            return float(parts["value"])
        case "Timestamp" | "NaTType":
            return pd.Timestamp(parts["value"])
        case "NAType":
            return pd.NA
        case "RangeIndex":
            return pd.RangeIndex(**parts)
        case "MultiIndex":
            return pd.MultiIndex.from_arrays(parts["levels"])
        case "Index":
            return _values(parts, pd.Index)
        case "Series":
            return _values(parts).set_axis(parts["index"])
        case "DataFrame":
            return _data_frame(parts)
    return resolve_name(_PACKAGE + name)(**parts)


def save(path: Path, value: Any) -> Path:
    """Write a value to a JSON file, and return that file."""
    arrays: Arrays = {}
    content = _encoded(value, arrays)
    with replacing(path.with_suffix(".npz")) as file:
        np.savez(file, allow_pickle=False, **arrays)
    write_text(path, json.dumps(content, indent=1))
    return path


def load(path: Path) -> Any:
    """Read back what ``save`` wrote."""
    with np.load(path.with_suffix(".npz")) as arrays:
        return json.loads(path.read_bytes(), object_hook=lambda parts: _decoded(parts, arrays))
