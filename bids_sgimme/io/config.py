"""Settings as TOML, and the kinds of value that they take."""

import tomllib
import types
import typing
from dataclasses import Field, asdict, fields
from pathlib import Path
from typing import Any

import tomli_w

from bids_sgimme.errors import MissingInputError, UsageError
from bids_sgimme.settings import Settings

SECTIONS: dict[str, Any] = {section.name: section.type for section in fields(Settings)}


def kind_of(setting: "Field[Any]") -> type:
    """Return bool, int, float, str, Path or tuple."""
    kind: Any = setting.type
    if isinstance(kind, types.UnionType):
        kind = typing.get_args(kind)[0]
    return typing.get_origin(kind) or kind


def _convert(value: Any, setting: "Field[Any]", path: Path) -> Any:
    kind = kind_of(setting)
    if kind is tuple:
        return tuple(map(str, value if isinstance(value, list) else [value]))
    if kind is Path and isinstance(value, str):
        return path.parent / value
    if type(value) is kind or (kind in (float, str) and type(value) in (int, float)):
        return kind(value)
    raise UsageError(f"{path}: {setting.name} must be of type {kind.__name__}, not {value!r}.")


def read_config(path: Path) -> dict[str, Any]:
    """Return the settings that a TOML file gives, by name. Paths are relative to the file."""
    if not path.is_file():
        raise MissingInputError(f"--config-file {path} does not exist. Check the path.")
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML in UTF-8 ({error}). Correct it.") from None
    values = {}
    for title, table in content.items():
        if title not in SECTIONS or not isinstance(table, dict):
            raise UsageError(f"{path}: {title} is no table of settings: {', '.join(SECTIONS)}.")
        known = {setting.name: setting for setting in fields(SECTIONS[title])}
        for name, value in table.items():
            if name not in known:
                raise UsageError(f"{path}: [{title}] has no {name}. It has: {', '.join(known)}.")
            values[name] = _convert(value, known[name], path)
    return values


def build_settings(values: dict[str, Any]) -> Settings:
    """Check values given by name, and fill in the defaults."""
    return Settings(
        **{
            title: section(**{s.name: values[s.name] for s in fields(section) if s.name in values})
            for title, section in SECTIONS.items()
        }
    )


def as_toml(settings: Settings, titles: tuple[str, ...]) -> str:
    """Return these sections as a file that ``--config-file`` takes, from any folder."""

    def written(name: str, value: Any) -> Any:
        is_file = isinstance(value, Path) or (name == "atlas" and Path(value).exists())
        return str(Path(value).absolute()) if is_file else value

    tables = {title: asdict(getattr(settings, title)) for title in titles}
    for name in ("clean_workdir", "resampling_part"):  # these concern one call only
        tables.get("workflow", {}).pop(name, None)
    return tomli_w.dumps(
        {
            title: {
                name: written(name, value) for name, value in table.items() if value is not None
            }
            for title, table in tables.items()
        }
    )
