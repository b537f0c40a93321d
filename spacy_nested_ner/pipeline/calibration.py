from .component import Calibration  # noqa: F401
