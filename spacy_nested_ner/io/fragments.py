"""For formats that write a discontinuous mention as several, with links between them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..data.document import Mention
from . import limits


def join_linked(
    mentions: Mapping[str, list[Mention]], links: Iterable[tuple[str, str]]
) -> list[Mention]:
    """The mentions of each id. One that links to others takes their fragments, and they go."""
    targets: dict[str, list[str]] = defaultdict(list)
    for head, target in links:
        if head in mentions and target in mentions and head != target:
            targets[head].append(target)
    linked = {target for each in targets.values() for target in each}
    done: set[str] = set()
    joined = []
    # A circle of links has no head, so its first mention serves as one.
    for head in sorted(mentions, key=linked.__contains__):
        if head in done:
            continue
        chain, waiting = {head}, [head]
        while waiting:
            fresh = [each for each in targets.get(waiting.pop(), ()) if each not in chain]
            chain.update(fresh)
            waiting += fresh
            if len(chain) > limits.NESTING:
                raise mentions[head][0].place.error(
                    f"a mention has more linked fragments than the limit of {limits.NESTING}."
                )
        done |= chain
        fragments = {piece for id in chain for each in mentions[id] for piece in each.fragments}
        joined += [replace(each, fragments=tuple(sorted(fragments))) for each in mentions[head]]
    return joined
