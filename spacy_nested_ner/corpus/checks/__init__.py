from .. import checking as run  # noqa: F401
