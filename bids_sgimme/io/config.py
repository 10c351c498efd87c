"""Settings as TOML, and the kinds of value that they take."""

import difflib
import tomllib
import types
import typing
from collections.abc import Mapping
from dataclasses import Field, asdict, fields
from pathlib import Path
from typing import Any

import tomli_w

from bids_sgimme.core.errors import MissingInputError, UsageError
from bids_sgimme.settings import Settings
from bids_sgimme.settings.signals import is_on_disk

SECTIONS: dict[str, Any] = {section.name: section.type for section in fields(Settings)}


def kind_of(setting: "Field[Any]") -> type:
    """Return bool, int, float, str, Path or tuple."""
    kind: Any = setting.type
    if isinstance(kind, types.UnionType):
        kind = typing.get_args(kind)[0]
    return typing.get_origin(kind) or kind


def _convert(value: Any, setting: "Field[Any]", origin: str, folder: Path) -> Any:
    kind = kind_of(setting)
    if kind is tuple:
        return tuple(map(str, value if isinstance(value, list | tuple) else [value]))
    if kind is Path and isinstance(value, str | Path):
        return folder / value
    if kind is str and isinstance(value, Path):
        return str(value)
    if type(value) is kind or (kind in (float, str) and type(value) in (int, float)):
        return kind(value)
    raise UsageError(f"{origin}: {setting.name} must be of type {kind.__name__}, not {value!r}.")


def read_config(path: Path) -> dict[str, dict[str, Any]]:
    """Return a TOML file's settings by section and name. Paths are relative to the file."""
    if not path.is_file():
        raise MissingInputError(f"--config-file {path} does not exist. Check the path.")
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML in UTF-8 ({error}). Correct it.") from None
    values: dict[str, dict[str, Any]] = {title: {} for title in content}
    for title, table in content.items():
        if title not in SECTIONS or not isinstance(table, dict):
            raise UsageError(f"{path}: {title} is no table of settings: {', '.join(SECTIONS)}.")
        known = {setting.name: setting for setting in fields(SECTIONS[title])}
        for name, value in table.items():
            if name not in known:
                raise UsageError(f"{path}: [{title}] has no {name}. It has: {', '.join(known)}.")
            values[title][name] = _convert(value, known[name], str(path), path.parent)
    return values


def settings_from_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Check the names and types of settings that a program gives."""
    known = {setting.name: setting for section in SECTIONS.values() for setting in fields(section)}
    for name in options.keys() - known.keys():
        close = "".join(f" Did you mean {m}?" for m in difflib.get_close_matches(name, known, 1))
        raise UsageError(f"options: there is no setting {name}.{close}")
    return {
        name: None if value is None else _convert(value, known[name], "options", Path())
        for name, value in options.items()
    }


def build_settings(
    flags: Mapping[str, Any], saved: Mapping[str, Mapping[str, Any]] | None = None
) -> Settings:
    """Fill in the defaults. A flag counts in every section, and a saved value only in its own."""
    sections = {}
    for title, section in SECTIONS.items():
        values = {**(saved or {}).get(title, {}), **flags}
        names = [setting.name for setting in fields(section) if setting.name in values]
        sections[title] = section(**{name: values[name] for name in names})
    return Settings(**sections)


def as_toml(settings: Settings, titles: tuple[str, ...]) -> str:
    """Return these sections as a file that ``--config-file`` takes, from any folder."""

    def written(name: str, value: Any) -> Any:
        is_file = isinstance(value, Path) or (name == "atlas" and is_on_disk(value))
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
