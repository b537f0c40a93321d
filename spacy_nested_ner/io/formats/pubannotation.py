"""PubAnnotation's JSON. Fragments are a list of spans, or denotations that relations chain."""

from typing import Any

from ...data.document import Document, Mention, Place
from ..format import Format
from ..fragments import join_linked
from ..json_values import first_of, has_key, objects, read_items, read_mentions
from ..offsets import to_code_points
from ..options import Options
from ..report import Report
from ..source import Source


def matches(source: Source) -> bool:
    # A text in which nothing was marked has no denotations.
    is_bare = has_key(source, "sourcedb") and not has_key(source, "(?:spans|entities|labels?)")
    return is_bare or has_key(source, "denotations")


def read(source: Source, options: Options, report: Report) -> list[Document]:
    documents = []
    for place, record, id in read_items(source):
        text = first_of(record, ("text",), str)
        if text is None:
            raise place.error("this record has no text. Download the annotations with their text.")
        parts = [record[key] for key in ("sourceid", "divid") if record.get(key) is not None]
        document = Document("-".join(map(str, parts)) or id, text, _mentions(record, place), place)
        for number, track in enumerate(objects(record.get("tracks"), place, "the tracks"), 1):
            layer = str(track.get("project") or number).rstrip("/").rpartition("/")[2]
            document.mentions += _mentions(track, place, layer)
        documents.append(document)
    return to_code_points(documents, options, report)


def _mentions(holder: dict[str, Any], place: Place, layer: str = "") -> list[Mention]:
    by_id: dict[str, list[Mention]] = {}
    for number, each in enumerate(objects(holder.get("denotations"), place, "the denotations")):
        id = str(each.get("id"))
        value = {"span": each.get("span"), "label": each.get("obj")}
        by_id[f"{id} {number}" if id in by_id else id] = read_mentions(value, place, layer)
    relations = objects(holder.get("relations"), place, "the relations")
    chained = (each for each in relations if each.get("pred") == "_lexicallyChainedTo")
    mentions = join_linked(
        by_id, ((str(each.get("subj")), str(each.get("obj"))) for each in chained)
    )
    for mention in mentions:
        if mention.label == "_FRAGMENT":
            mention.dropped = "a fragment that no mention is chained to"
    return mentions


FORMAT = Format("pubannotation", "PubAnnotation", matches=matches, read=read)
