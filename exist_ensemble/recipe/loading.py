"""YAML, and overrides at dotted keys, to a `Recipe`."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from exist_ensemble.errors import ExistError, expected
from exist_ensemble.reading import read_text
from exist_ensemble.recipe.whole import Recipe

# A wheel has them inside the package, and a checkout beside it.
_FOLDER = next(p / "recipes" for p in Path(__file__).parents[1:] if (p / "recipes").is_dir())
BUNDLED = {path.stem: path for path in sorted(_FOLDER.glob("*.yaml"))}
_OWNERS = ("tasks", "members")  # whose entries may have settings of their own


def recipe_text(source: str | Path) -> str:
    """The YAML of a bundled recipe's name, or of a file."""
    path = BUNDLED.get(str(source), Path(source).expanduser())
    if not path.is_file():
        raise ExistError(
            f"The recipe {str(source)!r} is neither a file nor a bundled name. "
            f"{expected(path.name, BUNDLED)}"
        )
    return read_text(path)


def load_recipe(
    source: str | Path,
    overrides: Mapping[str, object] | None = None,
    edition: int | None = None,
    medium: str = "",
) -> Recipe:
    """A recipe by name or path, with `overrides` set at their dotted keys.

    One that names no edition takes the later `edition` of the data, and with it a third task.
    The data's `medium` replaces the recipe's.
    """
    values = recipe_values(source, overrides)
    if edition and "edition" not in values and _has_an_editions_task1(values.get("tasks")):
        values["edition"] = edition
        values["tasks"].setdefault("task3", values["tasks"].get("task2"))
    if medium and _has_an_editions_task1(values.get("tasks")):
        values["medium"] = medium
    if values.get("edition") == 2026 and values.get("medium", "tweets") == "tweets":
        raise ExistError(f"EXIST 2026 has no tweets. Set medium to memes or videos in {source}.")
    try:
        return Recipe.model_validate(values)
    except ValidationError as error:
        raise ExistError(f"The recipe {source} is not valid: {describe(error)}") from error


def recipe_values(source: str | Path, overrides: Mapping[str, object] | None) -> dict[str, Any]:
    """The recipe's keys, those that it extends and the overrides, with no defaults or checks."""
    values = _extended(source, ())
    # Shared settings go first, so that an override of one task's or member's outlasts them.
    ordered = sorted((overrides or {}).items(), key=lambda item: item[0].startswith(_OWNERS))
    for key, value in ordered:
        _override(values, key, str(value) if isinstance(value, Path) else deepcopy(value))
    return values


def parse_yaml(text: str, what: str) -> Any:
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ExistError(f"{what} is not valid YAML: {' '.join(str(error).split())}") from error


def describe(error: ValidationError) -> str:
    """The first fault that pydantic found, as one sentence that starts with its dotted key."""
    fault = error.errors()[0]
    key = ".".join(str(part) for part in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] != "value_error":
        found = fault["input"]
        message += f", found {found!r:.60}." if isinstance(found, str | int | float) else "."
    return f"{key}: {message}" if key else message


def _extended(source: str | Path, children: tuple[Path, ...]) -> dict[str, Any]:
    values = parse_yaml(recipe_text(source), f"The recipe {source}")
    if not isinstance(values, dict):
        raise ExistError(
            f"The recipe {source} should hold keys such as 'backbones' and 'tasks', but holds "
            "none. Start from `exist-ensemble recipes cpu`."
        )
    if (base := values.pop("extends", None)) is None:
        return values
    if not isinstance(base, str):
        raise ExistError(f"The recipe {source} should extend one name or file, found {base!r:.60}.")
    path = BUNDLED.get(str(source), Path(source).expanduser())
    if path.resolve() in children:
        raise ExistError(f"The recipe {source} extends itself, through {base}. Take one out.")
    parent = base if base in BUNDLED else path.parent / Path(base).expanduser()
    return _merged(_extended(parent, (*children, path.resolve())), values)


def _merged(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Sections are merged key by key. Anything else is replaced, and so is a set of labels."""
    sections = (k for k in own.keys() - {"labels"} if type(own[k]) is type(base.get(k)) is dict)
    return base | own | {key: _merged(base[key], own[key]) for key in sections}


def _has_an_editions_task1(tasks: object) -> bool:
    task = tasks.get("task1") if isinstance(tasks, dict) else None
    return isinstance(task, dict) and not task.get("labels")


def _override(values: dict[str, Any], key: str, value: object) -> None:
    *sections, last = key.split(".")
    section = values
    for name in sections:
        if not isinstance(section.get(name), dict):
            section[name] = {}
        section = section[name]
    section[last] = value
    # Someone who asks for one epoch means everywhere, even for a task with epochs of its own.
    if sections == ["training"]:
        for entry in (entry for owner in _OWNERS for entry in _entries(values, owner)):
            if isinstance(entry.get("training"), dict):
                entry["training"][last] = value
    elif key == "trained_layers":
        for entry in _entries(values, "members"):
            entry[key] = value


def _entries(values: dict[str, Any], owner: str) -> list[dict[str, Any]]:
    entries = values[owner].values() if isinstance(values.get(owner), dict) else ()
    return [entry for entry in entries if isinstance(entry, dict)]
