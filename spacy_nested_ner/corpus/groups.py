from .splitting import find_groups  # noqa: F401
