"""How many spans a model scores, and how much of the gold is among them.

python benchmarks/candidates.py MODEL TEST.spacy
"""

import sys

import spacy
from spacy.tokens import DocBin

from spacy_nested_ner._compat import quick_msgpack


def main(model: str, data: str) -> None:
    nlp = spacy.load(model)
    scorer = nlp.get_pipe("nested_ner").model
    mentions = reached = candidates = 0
    enumerated = {6: 0, sys.maxsize: 0}  # by the longest span
    with quick_msgpack():
        golds = list(DocBin().from_disk(data).get_docs(nlp.vocab))
    docs = nlp.pipe((gold.text for gold in golds), disable=["nested_ner"])
    for gold, doc in zip(golds, docs, strict=True):
        words = [token for token in doc if not token.is_space]
        spans = {
            (words[start].idx, words[end - 1].idx + len(words[end - 1]))
            for starts, ends, *_ in scorer.predict([doc])._score()
            for start, end in zip(starts, ends, strict=True)
        }
        candidates += len(spans)
        mentions += len(gold.spans["sc"])
        reached += sum((span.start_char, span.end_char) in spans for span in gold.spans["sc"])
        for longest in enumerated:
            enumerated[longest] += sum(min(longest, k + 1) for k in range(len(words)))
    print(f"{candidates:,} candidates hold {reached / mentions:.1%} of {mentions:,} mentions.")
    print(f"That is {1 - candidates / enumerated[sys.maxsize]:.1%} fewer than all spans,")
    print(f"and {1 - candidates / enumerated[6]:.1%} fewer than those of up to 6 words.")


if __name__ == "__main__":
    main(*sys.argv[1:])
