"""Several settings in one string, which is all that a project variable can hold."""

import shlex

from ..errors import NestedNERError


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
