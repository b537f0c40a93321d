from .mentions import doc_from_json, doc_to_json  # noqa: F401
