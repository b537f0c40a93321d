"""Part-of-speech tags for given tokens, from any spaCy pipeline."""

from collections.abc import Sequence
from pathlib import Path

from spacy.attrs import POS, TAG
from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.util import minibatch
from spacy.vocab import Vocab
from tqdm import tqdm

from ..data.document import Place
from ..errors import NestedNERError
from ..files import atomic_write
from ..io.formats.docbin import parse_docbin
from .loading import load_pipeline

_WINDOW = 1000  # tokens tagged as one Doc, which bounds memory on a text of any length


class Tagger:
    def __init__(self, name: str) -> None:
        self.name = name
        self.nlp = load_pipeline(name)
        needed = _components_for_tags(self.nlp)
        if not needed:
            raise NestedNERError(
                f"{name} has no component that sets tags, only {self.nlp.pipe_names}. Name a "
                "pipeline with a tagger or a morphologizer, such as en_core_web_sm."
            )
        self.nlp.select_pipes(enable=needed)

    def __call__(self, texts: Sequence[Doc]) -> list[list[str]]:
        """Each token's fine tag, or else its coarse one. The Docs are left as they are."""
        windows = [
            (index, text[start : start + _WINDOW])
            for index, text in enumerate(texts)
            for start in range(0, len(text), _WINDOW)
        ]
        tags: list[list[str]] = [[] for _ in texts]
        with self.nlp.memory_zone():
            docs = (
                Doc(self.nlp.vocab, [t.text for t in span], [bool(t.whitespace_) for t in span])
                for _, span in windows
            )
            for (index, _), doc in zip(windows, self.nlp.pipe(docs, batch_size=64), strict=True):
                tags[index] += [token.tag_ or token.pos_ for token in doc]
        return tags


def _components_for_tags(nlp: Language) -> list[str]:
    """The first component that sets tags and the encoders before it that it listens to."""
    for attribute in "token.tag", "token.pos":
        for place, name in enumerate(nlp.pipe_names):
            if attribute in nlp.get_pipe_meta(name).assigns:
                return [
                    *(
                        encoder
                        for encoder, pipe in nlp.pipeline[:place]
                        if name in getattr(pipe, "listening_components", ())
                    ),
                    name,
                ]
    # Rules and custom components can set tags without declaring it.
    undeclared = [name for name in nlp.pipe_names if not nlp.get_pipe_meta(name).assigns]
    return nlp.pipe_names if undeclared else []


def tag_corpus(source: Path, target: Path, tagger: Tagger | None) -> tuple[int, int]:
    """Copy a `.spacy` file, with the tagger's tags if any. Returns (tagged Docs, all Docs)."""
    try:
        data = source.read_bytes()
    except OSError as error:
        raise NestedNERError(f"Cannot read {source}: {error.strerror}") from error
    docbin = parse_docbin(data, Place(str(source)))
    if tagger is not None:
        docbin = _retag(docbin, tagger)
        data = docbin.to_bytes()
    with atomic_write(target) as scratch:
        scratch.write_bytes(data)
    columns = [docbin.attrs.index(attr) for attr in (TAG, POS) if attr in docbin.attrs]
    return sum(bool(array[:, columns].any()) for array in docbin.tokens), len(docbin)


def _retag(docbin: DocBin, tagger: Tagger) -> DocBin:
    retagged = DocBin(store_user_data=True)
    docs = docbin.get_docs(Vocab())
    progress = tqdm(docs, "Tagging", total=len(docbin), unit=" docs", leave=False, disable=None)
    for batch in minibatch(progress, 256):
        for doc, tags in zip(batch, tagger(batch), strict=True):
            for token, tag in zip(doc, tags, strict=True):
                token.tag_ = tag
            retagged.add(doc)
    return retagged
