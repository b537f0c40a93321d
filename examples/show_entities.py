"""Print the nested entities of some sentences.

python examples/show_entities.py MODEL [SENTENCE...]
"""

import sys

import spacy

# The sample corpus has none of these.
SENTENCES = [
    "Maria Jensen teaches chemistry at the University of Oslo.",
    "The Bank of England Museum stayed closed while the storm passed over London.",
    "Our flight from Lisbon Airport was full of players from the Vienna Symphony Orchestra.",
]


def main(model: str, *sentences: str) -> None:
    for doc in spacy.load(model).pipe(sentences or SENTENCES):
        print(f"\n{doc.text}")
        for span in doc.spans["sc"]:
            indent = "  " * (1 + span._.nested_depth)
            print(f"{indent}{span.text}  {span.label_}  {span._.nested_score:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
