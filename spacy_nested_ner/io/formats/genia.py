"""The GENIA term corpus: `sentence` elements with nested `cons` elements."""

import re

from ...data.document import Document, Mention
from ..format import Format
from ..offsets import join_documents
from ..options import Options
from ..report import Report
from ..source import Source
from ..xml_tree import Element, looks_like_xml, parse_xml

# The split of Finkel and Manning (2009) as Lu and Roth (2015) apply it, in sentences.
STANDARD_SPLIT = {"train": 15_023, "dev": 1_669, "test": 1_854}
_TYPE = re.compile(r"G#(DNA|RNA|protein|cell_line|cell_type)")


def matches(source: Source) -> bool:
    text = source.text
    if not looks_like_xml(source) or not re.search("<sentence[ >]", text):
        return False
    has_other_markup = re.search(r"<sentence[^<>]*>[^<]*<(?!/sentence)", text)
    return bool(re.search("<cons[ >]", text)) or ("<set" in text and not has_other_markup)


def read(source: Source, options: Options, report: Report) -> list[Document]:
    articles: list[list[Document]] = [[]]
    _collect(parse_xml(source), source, articles, "")
    articles = list(filter(None, articles))
    sentences = [sentence for article in articles for sentence in article]
    if len(sentences) != sum(STANDARD_SPLIT.values()):
        return [join_documents(article, sentences=True) for article in articles]
    # The split cuts through abstracts, so here a document is a sentence.
    parts = [part for part, size in STANDARD_SPLIT.items() for _ in range(size)]
    for sentence, part in zip(sentences, parts, strict=True):
        sentence.part = part
    return sentences


def _collect(element: Element, source: Source, articles: list[list[Document]], id: str) -> None:
    """Add the sentences in an element to the last article."""
    if element.name == "sentence":
        id = id or f"{source.path.stem}:{len(articles) - 1}"
        sentence = Document(id, "", [], source.at(element.line), sentence_starts=[0])
        _mark(element, 0, sentence, source)
        sentence.text = element.text
        articles[-1].append(sentence)
        return
    if element.name == "article":
        articles.append([])
        id = "".join(each.text for each in element.walk() if each.name == "bibliomisc")
    for child in element.children():
        _collect(child, source, articles, id.strip().removeprefix("MEDLINE:"))


def _mark(element: Element, start: int, sentence: Document, source: Source) -> int:
    """Add the mentions in an element to its sentence. Returns where the element ends."""
    mention, end = None, start
    # A cons without sem is a piece of a coordination, whose whole is the mention.
    if element.name == "cons" and (sem := element.attributes.get("sem")):
        known = _TYPE.search(sem)
        mention = Mention((), known[1] if known else sem, place=source.at(element.line))
        if not known and "G#" in sem:
            mention.dropped = "not one of GENIA's five standard types"
        sentence.mentions.append(mention)
    for each in element.content:
        end = end + len(each) if isinstance(each, str) else _mark(each, end, sentence, source)
    if mention:
        mention.fragments = ((start, end),)
    return end


FORMAT = Format("genia", "GENIA XML", matches=matches, read=read)
