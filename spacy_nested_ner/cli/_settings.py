"""Several settings in one string, which is all that a project variable can hold."""

import json
import shlex
from typing import Any

from ..errors import NestedNERError
from ..io.options import Options


def parse_settings(text: str) -> dict[str, str]:
    settings = shlex.shlex(text, posix=True)
    settings.whitespace_split = True
    settings.commenters = settings.escape = ""  # a backslash is part of a Windows path
    try:
        return dict(setting.split("=", 1) for setting in settings)
    except ValueError:
        raise NestedNERError(
            f"Cannot read the settings {text!r}. Write key=value, with spaces between settings "
            "and single quotes around a value that has spaces."
        ) from None


def parse_overrides(overrides: str) -> dict[str, Any]:
    parsed = {}
    for key, value in parse_settings(overrides).items():
        if "." not in key:
            raise NestedNERError(f"The override {key!r} names no section. Write section.key=value.")
        try:
            parsed[key] = json.loads(value)
        except ValueError:
            parsed[key] = value
    return parsed


def parse_reading_flags(settings: str, options: Options) -> Options:
    chosen = {name.replace("-", "_"): value for name, value in parse_settings(settings).items()}
    return Options.from_keywords(vars(options) | chosen)
