"""A toy corpus, and settings that learn it in a second."""

import random
from pathlib import Path

ROOT = Path(__file__).parents[2]
MODEL = "components.nested_ner.model"
QUICK = {f"{MODEL}.tok2vec.width": 32, "training.optimizer.learn_rate.initial_rate": 0.02}
QUICK |= {"training.batcher.size": 100, "training.eval_frequency": 100_000}
FLAGS = ["--overrides", " ".join(f"{key}={value}" for key, value in QUICK.items())]
CITIES, PEOPLE = ["Oslo", "Lyon", "Accra", "Lima"], ["Ana", "Bo", "Kim"]


def rows(numbers):
    found = []
    for number in numbers:
        draw = random.Random(number)
        person, city = draw.choice(PEOPLE), draw.choice(CITIES)
        text = f"{person} saw the Bank of {city} on day {number}"
        start, end = text.index("Bank"), text.index(" on")
        label = [[0, len(person), "PER"], [start, end, "ORG"], [end - len(city), end, "<LOC>"]]
        found.append({"id": f"d{number}", "text": text, "label": label})
    return found
