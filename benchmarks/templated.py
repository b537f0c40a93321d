"""Crossing pairs and shared fragments in templated sentences, scored on words that are new.

python benchmarks/templated.py
"""

import random
import re

import spacy
from spacy.tokens import Doc

from spacy_nested_ner import evaluate, set_mentions, train
from spacy_nested_ner.evaluation.reporting import format_report

# A capital letter is a slot for an invented word or two. Each mention lists its words' places.
TEMPLATES = [
    ("she has A pain and cramps", {"SYMPTOM": [[2, 3], [2, 5]], "PART": [[2]]}),
    ("he reports A and B pain", {"SYMPTOM": [[2, 5], [4, 5]]}),
    ("pain in my A , B and C", {"SYMPTOM": [[0, 1, 2, 3], [0, 1, 2, 5], [0, 1, 2, 7]]}),
    ("severe A or B swelling today", {"SYMPTOM": [[0, 1, 4], [0, 3, 4]]}),
    (
        "left and right A and B ache",
        {"SYMPTOM": [[0, 3, 6], [0, 5, 6], [2, 3, 6], [2, 5, 6]]},
    ),
    ("my A felt very sore", {"SYMPTOM": [[1, 4]], "PART": [[1]]}),
    ("they gave A B therapy C twice", {"DRUG": [[2, 3, 4]], "PLAN": [[4, 5, 6]]}),
    ("the bank of A river trust met", {"ORG": [[1, 2, 3]], "LOC": [[3, 4], [3]]}),
    ("we met A and B at noon", {}),
]


def sentences(count: int, seed: int, letters: str) -> list[Doc]:
    draw, vocab, docs = random.Random(seed), spacy.blank("en").vocab, []

    def invent() -> str:
        return "".join(draw.choice(letters) + draw.choice("aeiou") for _ in range(3))

    for _ in range(count):
        words, mentions = [], []
        for template, labelled in draw.choices(TEMPLATES, k=draw.randint(1, 2)):
            ranges = []
            for slot in [*template.split(), "."]:
                size = draw.randint(1, 2) if slot == "A" and "B therapy" not in template else 1
                filled = [invent() for _ in range(size)] if re.fullmatch("[A-C]", slot) else [slot]
                start = sum(map(len, words)) + len(words)
                ranges.append((start, start + len(" ".join(filled))))
                words += filled
            for label, members in labelled.items():
                mentions += [([ranges[place] for place in each], label) for each in members]
        docs.append(Doc(vocab, words=words))
        set_mentions(docs[-1], mentions)
    return docs


def main() -> None:
    # The consonants differ, so no invented word of the test set occurs in training.
    nlp = train(sentences(600, 0, "bdfgklmnp"), lang="en", epochs=20)
    print(format_report(evaluate(nlp, sentences(500, 1, "rstvz"))))


if __name__ == "__main__":
    main()
