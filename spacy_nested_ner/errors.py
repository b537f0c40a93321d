class NestedNERError(ValueError):
    """Bad input or settings. The message names the file, the place and the cure."""


class NestedNERWarning(UserWarning):
    """Something that the user gave cannot be used. The message says how much, and the cure."""
