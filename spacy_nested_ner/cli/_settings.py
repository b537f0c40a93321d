"""Several settings in one string, which is all that a project variable can hold."""

import shlex

from ..errors import NestedNERError


def parse_settings(text: str) -> dict[str, str]:
    try:
        return dict(setting.split("=", 1) for setting in shlex.split(text))
    except ValueError:
        raise NestedNERError(
            f"Cannot read the settings {text!r}. Write key=value, with spaces between settings "
            "and single quotes around a value that has spaces."
        ) from None
