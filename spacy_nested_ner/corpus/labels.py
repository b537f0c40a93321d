"""The flags that keep, drop, rename and merge labels."""

from ..data.document import Document
from ..errors import NestedNERError
from ..io.options import Options, split_list

_SHOWN = 40


def map_labels(documents: list[Document], options: Options) -> None:
    """Renaming comes first. The other two flags take a label's old name or its new one."""
    keep, drop = split_list(options.keep_labels), split_list(options.drop_labels)
    names = _parse_renaming(options.rename_labels)
    if not (keep or drop or names):
        return
    mentions = [m for document in documents for m in document.mentions if not m.dropped]
    found = {mention.label.strip() for mention in mentions}
    known = found | set(names.values())
    for flag, unknown in (
        ("rename", names.keys() - found),
        ("keep", keep - known),
        ("drop", drop - known),
    ):
        if unknown:
            raise NestedNERError(
                f"--{flag}-labels: no mention has the label {min(unknown)!r}. The input has "
                f"{', '.join(map(repr, sorted(found)[:_SHOWN])) or 'none'}."
            )
    for mention in mentions:
        old = mention.label.strip()
        new = names.get(old, old)
        if drop & {old, new}:
            mention.dropped = f"label {old!r} (see --drop-labels)"
        elif keep and not keep & {old, new}:
            mention.dropped = f"label {old!r} (see --keep-labels)"
        elif new != old:
            mention.label, mention.adjusted = new, f"label {old!r} renamed {new!r}"
    for hint in (hint for each in documents for hint in (*each.unannotated, *each.incorrect)):
        hint.label = names.get(hint.label, hint.label)


def _parse_renaming(flag: str | None) -> dict[str, str]:
    names: dict[str, str] = {}
    for pair in sorted(split_list(flag)):
        old, _, new = map(str.strip, pair.partition("="))
        if not (old and new) or names.setdefault(old, new) != new:
            raise NestedNERError(
                f"--rename-labels: cannot read {pair!r}. Give each label one new name, as in "
                "PERSON=PER,CITY=LOC."
            )
    return names
