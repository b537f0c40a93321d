from .cleaning import NOT_YET_ANNOTATED as UNREACHED  # noqa: F401
from .cleaning import is_doubtful  # noqa: F401
from .cleaning import look_unfinished as look_unreached  # noqa: F401
