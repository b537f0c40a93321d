from .spans import mention_keys, read_fragments  # noqa: F401
