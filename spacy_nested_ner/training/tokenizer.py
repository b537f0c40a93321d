from typing import Any

from ..data.segmentation import SEGMENTER, create_add_infixes_v1  # noqa: F401


def fit_tokenizer(config: Any, recipe: Any, log: Any) -> None:
    is_stock = config["nlp"].get("tokenizer") in (None, {"@tokenizers": "spacy.Tokenizer.v1"})
    if is_stock and not config["training"]["frozen_components"]:
        config["nlp"]["tokenizer"] = dict(SEGMENTER)
