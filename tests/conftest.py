import json
import string
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings

from spacy_nested_ner.corpus.reading import read_documents
from spacy_nested_ner.io.options import Options
from spacy_nested_ner.io.report import Report

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# The test models are tiny, and more threads only wait for each other.
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def own_folder(tmp_path_factory, monkeypatch):
    """The working directory remembers settings and rounds, so each test has its own."""
    monkeypatch.chdir(tmp_path_factory.mktemp("folder"))


@pytest.fixture
def tiny_bert(tmp_path):
    """Saves a real architecture, with random weights and a vocabulary of single characters."""
    from transformers import BertConfig, BertModel, BertTokenizer

    def save(max_length=512, positions=512, dtype=torch.float32, depth=1, seed=0):
        characters = string.ascii_letters + string.digits + "."
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters]
        pieces += [f"##{character}" for character in characters]
        limit = {"model_max_length": max_length} if max_length else {}
        path = tmp_path / "bert"
        # From a file, which transformers 4 and 5 both take.
        (tmp_path / "vocab.txt").write_text("\n".join(pieces))
        tokenizer = BertTokenizer(str(tmp_path / "vocab.txt"), do_lower_case=False, **limit)
        assert len(tokenizer) == len(pieces)
        tokenizer.save_pretrained(path)
        config = BertConfig(
            vocab_size=len(pieces),
            num_hidden_layers=depth,
            max_position_embeddings=positions,
            **{"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2},
            **{"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0},
        )
        torch.manual_seed(seed)
        BertModel(config).to(dtype).save_pretrained(path)
        return path

    return save


@pytest.fixture
def write(tmp_path):
    """Writes text, bytes or, for a list, JSON Lines under tmp_path."""

    def write(name, content):
        if isinstance(content, list):
            content = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read():
    """Reads a path, and checks that its account adds up."""

    def read(path, **options):
        report = Report()
        records = read_documents(path, Options(**options), report)
        assert report.read == report.kept + report.adjusted.total + report.dropped.total
        mentions = [(r.text[m.start : m.end], m.label) for r in records for m in r.mentions]
        return SimpleNamespace(records=records, report=report, mentions=mentions)

    return read


@pytest.fixture
def run():
    """Runs a command in this process, and gives what it printed."""
    from typer.testing import CliRunner

    from spacy_nested_ner.cli import build_app

    def run(*arguments):
        result = CliRunner().invoke(
            build_app(arguments[0]), list(map(str, arguments)), catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return result.output

    return run


@pytest.fixture
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "exports").is_dir():
        pytest.skip("the public corpora are not here")
    return folder
