from .build import DEFAULT_THRESHOLDS  # noqa: F401
