"""A run that is killed, interrupted or out of disk loses neither the old model nor its progress."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import spacy
import torch
from spacy.tokens import DocBin

from spacy_nested_ner import NestedNERError, convert
from spacy_nested_ner.files import atomic_write, fingerprint, replace_folder, restore_folder
from spacy_nested_ner.training.checkpoint import Checkpoint
from spacy_nested_ner.training.settings import Settings
from spacy_nested_ner.training.train import train

ROOT = Path(__file__).parents[2]
MODEL = "components.nested_ner.model"
SHORT = {"training.max_steps": 24, "training.eval_frequency": 8, "training.batcher.size": 100}
CNN = {"@architectures": "spacy.HashEmbedCNN.v2", "width": 32, "depth": 1, "embed_size": 100}
CNN |= {"window_size": 1, "maxout_pieces": 2, "subword_features": True, "pretrained_vectors": None}
KILLED_AT_STEP_12 = """
import os, signal, spacy
from spacy_nested_ner.cli import main
steps, update = iter(range(12)), spacy.Language.update
def counted(*args, **options):
    if next(steps, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
    return update(*args, **options)
spacy.Language.update = counted
main()
"""


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    corpus = tmp_path_factory.mktemp("corpus") / "train.spacy"
    DocBin(docs=convert(ROOT / "assets/sample/dev.jsonl", lang="en")[:20] * 2).to_disk(corpus)
    return Settings(data=str(corpus), overrides=SHORT)


def fit(settings, output, log):
    train(settings, dict.fromkeys(["train", "dev"], Path(settings.data)), output, log)


@pytest.fixture(scope="module")
def earlier(settings, tmp_path_factory):
    path = tmp_path_factory.mktemp("earlier")
    fit(replace(settings, seed=1), path, print)
    return path


@pytest.fixture
def output(earlier, tmp_path):
    return shutil.copytree(earlier, tmp_path / "training")


def weights(output):
    return fingerprint("", [output / name / "nested_ner" for name in ("model-best", "model-last")])


def interrupt(settings, output, monkeypatch):
    save = Checkpoint.save

    def save_and_stop(*args):
        save(*args)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "save", save_and_stop)
        fit(settings, output, print)


def resume(settings, output):
    said = []
    fit(settings, output, said.append)
    assert {*os.listdir(output)} - {".lock", "model-previous"} == {"model-best", "model-last"}
    return " ".join(said)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_keeps_the_old_model_and_resumes_to_the_same_weights(
    settings, output, tmp_path
):
    before, old = fingerprint("", [output]), fingerprint("", [output / "model-best"])
    overrides = " ".join(f"{key}={value}" for key, value in SHORT.items())
    arguments = [
        "fit",
        settings.config,
        settings.data,
        settings.data,
        output,
        "--overrides",
        overrides,
    ]
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_STEP_12, *arguments])
    assert killed.returncode == -signal.SIGKILL and fingerprint("", [output]) == before
    assert "Resuming after step 8" in resume(settings, output)
    fit(settings, tmp_path / "unbroken", print)
    assert weights(output) == weights(tmp_path / "unbroken")
    assert (
        "Kept" in resume(settings, output) and fingerprint("", [output / "model-previous"]) == old
    )


@pytest.mark.parametrize(
    ("config", "overrides"),
    [
        ("holistic", {f"{MODEL}.tok2vec.depth": 1}),  # a sparse table, and thinc's Adam
        ("default", {f"{MODEL}.tok2vec": CNN, "training.dropout": 0.0}),  # thinc's own weights
    ],
)
def test_other_models_resume_exactly(settings, tmp_path, monkeypatch, config, overrides):
    settings = replace(settings, config=config, overrides=SHORT | overrides)
    interrupt(settings, tmp_path / "broken", monkeypatch)
    assert "Resuming" in resume(settings, tmp_path / "broken")
    fit(settings, tmp_path / "unbroken", print)
    assert weights(tmp_path / "broken") == weights(tmp_path / "unbroken")


@pytest.mark.parametrize("change", ["settings", "data", "cut off", "one byte"])
def test_a_checkpoint_that_does_not_fit_is_not_used(settings, tmp_path, monkeypatch, change):
    settings = replace(settings, data=shutil.copy(settings.data, tmp_path))
    interrupt(settings, tmp_path / "out", monkeypatch)
    if change == "data":
        convert(ROOT / "assets/sample/test.jsonl", settings.data, lang="en")
    elif change != "settings":
        file = tmp_path / "out/.unfinished/checkpoint"
        data = bytearray(file.read_bytes())
        data[5000] ^= 1
        file.write_bytes(data[:5000] if change == "cut off" else data)
    seed = int(change == "settings")
    assert "Resuming" not in resume(replace(settings, seed=seed), tmp_path / "out")


@pytest.mark.parametrize("place", ["checkpoint", "model-best"])
def test_a_full_disk_is_named_and_costs_nothing(settings, output, monkeypatch, place):
    before, real_open = fingerprint("", [output]), Path.open

    def open_on_full_disk(path, mode="r", *args, **options):
        if "w" in mode and place in path.parts:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(path, mode, *args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_on_full_disk)
        with pytest.raises(NestedNERError, match=f"{place} is full"):
            fit(settings, output, print)
    assert fingerprint("", [output]) == before
    assert ("after step 24" in resume(settings, output)) == (place == "model-best")
    assert spacy.load(output / "model-best").pipe_names == ["nested_ner"]


def test_a_folder_that_stepped_aside_comes_back(tmp_path):
    (tmp_path / ".best.old").mkdir()
    (tmp_path / ".best.old/weights").write_text("old")
    restore_folder(tmp_path / "best")
    with pytest.raises(FileNotFoundError):
        replace_folder(tmp_path / "missing", tmp_path / "best")
    assert os.listdir(tmp_path) == ["best"] and (tmp_path / "best/weights").read_text() == "old"


def test_a_folder_replaces_an_empty_one_where_renaming_over_it_fails(tmp_path, monkeypatch):
    def replace_as_on_windows(source, target):
        if os.path.isdir(target):
            raise PermissionError(target)
        os.rename(source, target)

    monkeypatch.setattr(os, "replace", replace_as_on_windows)
    (tmp_path / "out").mkdir()
    with atomic_write(tmp_path / "out") as scratch:
        (scratch / "inner").mkdir(parents=True)
    assert os.listdir(tmp_path / "out") == ["inner"]


@pytest.mark.parametrize(("chosen", "expected"), [(None, 1), ("2", 2)])
def test_training_takes_one_thread_unless_told(settings, tmp_path, monkeypatch, chosen, expected):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    if chosen:
        monkeypatch.setenv("OMP_NUM_THREADS", chosen)
    counts, update = set(), spacy.Language.update

    def counted(*args, **options):
        counts.add(torch.get_num_threads())
        return update(*args, **options)

    monkeypatch.setattr(spacy.Language, "update", counted)
    torch.set_num_threads(2)
    try:
        fit(replace(settings, overrides=SHORT | {"training.max_steps": 2}), tmp_path, print)
        assert (counts, torch.get_num_threads()) == ({expected}, 2)
    finally:
        torch.set_num_threads(1)
