"""The web service in examples/serve.py."""

import runpy
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

EXAMPLE = Path(__file__).parents[2] / "examples/serve.py"


@pytest.fixture
def service(saved, monkeypatch):
    monkeypatch.setenv("MODEL", str(saved))
    names = runpy.run_path(str(EXAMPLE))
    return TestClient(names["app"]), names["nlp"]


def test_text_in_and_mentions_out(service):
    client, _ = service
    found = client.post("/mentions", content="She studied at the University of Oslo last year .")
    assert [(each["fragments"], each["label"], each["text"]) for each in found.json()] == [
        ([[15, 37]], "ORG", "the University of Oslo"),
        ([[33, 37]], "GPE", "Oslo"),
    ]
    assert all(0.35 <= each["score"] <= 1 for each in found.json())
    assert client.post("/mentions", content="").json() == []


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        (b"a " * 5_000, 200, "["),
        (b"a " * 5_000 + b"a", 413, "over 10,000 bytes"),
        ("Zürich".encode("cp1252"), 400, "Byte 1 is not UTF-8"),
    ],
)
def test_the_limits(service, body, status, said):
    answer = service[0].post("/mentions", content=body)
    assert answer.status_code == status and said in answer.text


def test_new_words_are_forgotten(service):
    client, nlp = service
    sizes = set()
    for number in range(5):
        found = client.post("/mentions", content=f"He met Ana Silva in Oslo . word{number}")
        assert "Ana Silva" in found.text
        sizes.add((len([*nlp.vocab]), len(nlp.vocab.strings)))
    assert len(sizes) == 1


def test_the_page_shows_the_example():
    code = EXAMPLE.read_text().split('"""\n\n')[1]
    assert code in (EXAMPLE.parents[1] / "docs/serving.md").read_text()
