from ..checking import Check, check  # noqa: F401
