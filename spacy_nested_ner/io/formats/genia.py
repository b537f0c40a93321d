"""The GENIA term corpus: `sentence` elements with nested `cons` elements."""

import re
from collections import defaultdict
from xml.parsers import expat

from ...data.document import Document, Mention
from .. import limits
from ..format import Format
from ..options import Options
from ..report import Report
from ..source import Source

# The split of Finkel and Manning (2009) as Lu and Roth (2015) apply it, in sentences.
STANDARD_SPLIT = {"train": 15_023, "dev": 1_669, "test": 1_854}
_TYPE = re.compile(r"G#(DNA|RNA|protein|cell_line|cell_type)")


def matches(source: Source) -> bool:
    return source.text.lstrip().startswith("<") and bool(re.search("<sentence[ >]", source.text))


def read(source: Source, options: Options, report: Report) -> list[Document]:
    articles = _Parser(source).parse()
    sentences = [sentence for article in articles for sentence in article]
    if len(sentences) != sum(STANDARD_SPLIT.values()):
        return [_join(article) for article in articles]
    # The split cuts through abstracts, so here a document is a sentence.
    parts = [part for part, size in STANDARD_SPLIT.items() for _ in range(size)]
    for sentence, part in zip(sentences, parts, strict=True):
        sentence.part = part
    return sentences


def _join(sentences: list[Document]) -> Document:
    mentions, starts, offset = [], [], 0
    for sentence in sentences:
        starts.append(offset)
        for mention in sentence.mentions:
            mention.fragments = ((mention.start + offset, mention.end + offset),)
            mentions.append(mention)
        offset += len(sentence.text) + 1
    text = " ".join(sentence.text for sentence in sentences)
    return Document(sentences[0].id, text, mentions, sentences[0].place, sentence_starts=starts)


class _Parser:
    """Driven by expat, which gives line numbers and fetches no DTD."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.articles: dict[int, list[Document]] = defaultdict(list)
        self.article = 0
        self.article_id = ""
        self.open: list[Document | Mention | str] = []
        self.sentence: Document | None = None
        self.pieces: list[str] = []
        self.length = 0
        self.expat = expat.ParserCreate("utf-8")
        self.expat.StartElementHandler = self.start
        self.expat.EndElementHandler = self.end
        self.expat.CharacterDataHandler = self.characters
        self.expat.EntityDeclHandler = self.expat.SkippedEntityHandler = self.refuse_entity
        # expat allows nothing before the XML declaration.
        self.xml = source.text.lstrip()
        self.lines_before = source.text.count("\n", 0, len(source.text) - len(self.xml))

    def parse(self) -> list[list[Document]]:
        try:
            self.expat.Parse(self.xml.encode("utf-8"), True)
        except expat.ExpatError as error:
            raise self.source.at(error.lineno + self.lines_before).error(
                f"the XML is cut off or damaged ({expat.ErrorString(error.code)}). "
                "Copy or export it again."
            ) from None
        return list(self.articles.values())

    @property
    def line(self) -> int:
        return self.expat.CurrentLineNumber + self.lines_before

    def refuse_entity(self, name: str, *_: object) -> None:
        raise self.source.at(self.line).error(
            f"the XML entity {name!r} is not expanded. Write the characters in its place."
        )

    def start(self, name: str, attributes: dict[str, str]) -> None:
        place = self.source.at(self.line)
        if len(self.open) >= limits.NESTING:
            raise place.error(f"elements nest deeper than the limit of {limits.NESTING}.")
        element: Document | Mention | str = name
        if name == "article":
            self.article += 1
            self.article_id = ""
        elif name == "sentence" and self.sentence is None:
            id = self.article_id.strip().removeprefix("MEDLINE:")
            id = id or f"{self.source.path.stem}:{self.article}"
            element = self.sentence = Document(id, "", [], place, sentence_starts=[0])
            self.pieces, self.length = [], 0
        # A cons without sem is a piece of a coordination, whose whole is the mention.
        elif name == "cons" and self.sentence and (sem := attributes.get("sem")):
            known = _TYPE.search(sem)
            element = Mention.continuous(
                self.length, self.length, known[1] if known else sem, place=place
            )
            if not known and "G#" in sem:
                element.dropped = "not one of GENIA's five standard types"
            self.sentence.mentions.append(element)
        self.open.append(element)

    def characters(self, data: str) -> None:
        if self.sentence:
            self.pieces.append(data)
            self.length += len(data)
        elif self.open[-1] == "bibliomisc":
            self.article_id += data

    def end(self, name: str) -> None:
        element = self.open.pop()
        if isinstance(element, Mention):
            element.fragments = ((element.start, self.length),)
        elif isinstance(element, Document):
            element.text = "".join(self.pieces)
            self.articles[self.article].append(element)
            self.sentence = None


FORMAT = Format("genia", "GENIA XML", matches=matches, read=read)
