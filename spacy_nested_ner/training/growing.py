from .fine_tuning import start_from  # noqa: F401
