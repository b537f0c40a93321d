"""Checks on the arguments of the architectures."""

from ..errors import NestedNERError


def check_at_least(least: float, **settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and value < least:
            raise NestedNERError(f"The setting {name} is {value}. It must be at least {least}.")


def check_fraction(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 <= value <= 1:
            raise NestedNERError(f"The setting {name} is {value}. It must be from 0 to 1.")


def check_multiple(name: str, value: int, of: int) -> None:
    if value % of:
        raise NestedNERError(f"The setting {name} is {value}. It must be a multiple of {of}.")
