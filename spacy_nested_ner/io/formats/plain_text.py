"""Text with no annotations: a document a file, or a document a line."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE

from ...data.document import Document, InputError, Place
from ..format import Format, Stream
from ..options import TextOptions
from ..report import Report
from ..source import NOT_TEXT, Source


def stream_text(source: Source, options: TextOptions, report: Report) -> Stream:
    if options.passage_size is None:
        with source.open() as stream:
            data = stream.read()
        text = source.decode(data)
        if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):  # its codec drops it, but it counts
            text = "\ufeff" + text.removeprefix("\ufeff")
        yield _document(str(source.path), text, source.at())
        return
    first = 1
    with source.open_text() as file:
        while lines := file.readlines(options.passage_size):
            place = source.at(detail=f"lines {first}-{first + len(lines) - 1}")
            yield _document(f"{source.path}:{first}", "".join(lines), place)
            first += len(lines)


def stream_lines(source: Source, options: TextOptions, report: Report) -> Stream:
    with source.open_text() as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield _document(f"{source.path}:{number}", line.rstrip("\r\n"), source.at(number))


def _document(id: str, text: str, place: Place) -> Document | InputError:
    if "\0" in text:
        return place.error(f"binary data, not text. {NOT_TEXT}")
    return Document(id, text, place=place)


FORMATS = (
    Format("text", "plain text", (".txt", ".text", ".md"), stream=stream_text),
    Format("lines", "a text a line", (".lines",), stream=stream_lines),
)
