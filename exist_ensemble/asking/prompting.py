"""A prompt is the system message. A post comes apart from it, as JSON, and so stays data."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from string import Template
from typing import Any

from exist_ensemble.answers.spreadsheets import whole_letters
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.reading import read_text

BUNDLED = Path(__file__).with_name("prompts")
LANGUAGES = {"en": "English", "es": "Spanish"}

# Servers read `<|im_end|>`, `</s>` or `[INST]` in any message as the end or start of a turn.
_CONTROL_TOKEN = re.compile(r"<(?=[^\s<>]{1,64}>)|\[(?=/?[A-Z_]{3,32}\])")

Message = dict[str, Any]


class Prompt:
    def __init__(self, form: str, file: Path | None, names: Collection[str]) -> None:
        """`names` are those that it may have after a `$`."""
        path = file or BUNDLED / f"{form}.txt"
        self._template = Template(read_text(path).replace("\r\n", "\n").strip())
        if not self._template.template:
            raise ExistError(f"The prompt {path} is empty.", "Write the instructions in it.")
        if unknown := [each for each in self._template.get_identifiers() if each not in names]:
            raise ExistError(
                f"The prompt {path} has ${unknown[0]}, but {form} fills in only {listed(names)}.",
                "The post follows in a message of its own. For a dollar sign, write $$.",
            )

    def message(self, **values: str) -> Message:
        return {"role": "system", "content": self._template.safe_substitute(values)}


def as_data(text: str, description: str = "") -> str:
    fields = {"post": text} | ({"picture": description} if description else {})
    quoted = whole_letters(json.dumps(fields, ensure_ascii=False))
    return _CONTROL_TOKEN.sub(lambda bracket: f"\\u{ord(bracket[0]):04x}", quoted)


def language_name(code: str) -> str:
    return LANGUAGES.get(code) or f"the language whose ISO 639 code is {code}"
