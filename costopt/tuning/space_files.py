"""The presets and a user's TOML files, and how one layer of settings changes another."""

import tomllib
from collections.abc import Collection
from functools import reduce
from pathlib import Path

from costopt.errors import InputError, listing, suggestion
from costopt.hints import FilePath, Parameters
from costopt.learners.settings import lightgbm_names
from costopt.tuning.ranges import check_keys

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the presets inside the package; a checkout holds them beside it.
PRESETS = next(
    p for p in (_PACKAGE / "search_spaces", _PACKAGE.parent / "search_spaces") if p.is_dir()
)


LISTS = ("classifiers", "resamplers", "losses")
_TABLES = ("training", "classifier", "resampler", "view")
_KEYS = ("extends", *LISTS, *_TABLES, "views", "portfolio", "blend", "sampler")


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def read_preset(name: str) -> Parameters:
    settings = tomllib.loads((PRESETS / f"{name}.toml").read_text("utf-8"))
    return (
        changed(read_preset(settings.pop("extends")), [settings])
        if "extends" in settings
        else settings
    )


def read_layers(source: FilePath, visited: tuple[Path, ...]) -> tuple[str, list[Parameters]]:
    """Return the preset at the root of a space, and the changes that each file makes."""
    if source in preset_names():
        return str(source), []
    path = ((visited[-1].parent if visited else Path()) / source).resolve()
    if not path.is_file():
        raise InputError(
            f"{'extends' if visited else 'space'} is {str(source)!r}, which is neither a preset "
            f"nor a file. {suggestion(source, preset_names())}"
        )
    if path in visited:
        raise InputError(f"{path} extends itself. Let it extend a preset.")
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    preset, layers = read_layers(str(settings.pop("extends", "default")), (*visited, path))
    return preset, [*layers, settings]


def changed(settings: Parameters, layers: list[Parameters]) -> Parameters:
    return reduce(_merged, layers, settings)


def _by_main_names(table: Parameters, known: Collection[str]) -> Parameters:
    """LightGBM has several names for most parameters, and would ignore all but one."""
    if table.keys() <= set(known):
        return table
    renamed = {lightgbm_names().get(name, name): value for name, value in table.items()}
    if len(renamed) < len(table):
        twice = [name for name in table if name not in renamed]
        raise InputError(
            f"classifier.lightgbm sets one parameter under two names: see {listing(twice)}."
        )
    return renamed


def _merged(base: Parameters, changes: Parameters) -> Parameters:
    """Lists replace lists; tables are merged down to the single parameter."""
    check_keys(changes, _KEYS, "")
    merged = base | {k: list(v) if isinstance(v, tuple) else v for k, v in changes.items()}
    for key in changes.keys() & _TABLES:
        check_keys(changes[key], changes[key], key)
        merged[key] = base[key] | changes[key]
        for name, table in changes[key].items():
            if key != "training" and isinstance(table, dict):
                before = base[key].get(name, {})
                merged[key][name] = before | (
                    _by_main_names(table, before) if name == "lightgbm" else table
                )
    return merged
