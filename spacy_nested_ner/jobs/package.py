"""Builds the wheel of a trained pipeline, offline."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import srsly
from packaging.version import InvalidVersion, Version
from spacy.cli.package import FILENAMES_DOCS, package
from spacy.util import is_package

from .. import __version__
from ..errors import NestedNERError
from ..files import explain_full_disk, replace_folder
from ..pipeline.loading import load_pipeline
from ..training.saving import save_pipeline

# Our own requirements bound these. A cap in a model would keep our next release out.
_UPPER_BOUND = re.compile(r"^(spacy(?:[-_]transformers)?>=[^,]+),<.*")
_SET_HERE = re.compile(r"spacy([-_]nested[-_]ner)?(?![\w-])")


def build_wheel(model: str, output: Path, name: str = "", version: str = "") -> Path:
    """Write output/LANG_NAME-VERSION/dist/*.whl, and return its path.

    `model` is a folder or an installed pipeline. An empty name or version is the pipeline's own.
    """
    nlp = load_pipeline(model)
    meta, source = nlp.meta, Path(nlp.path or model)
    name = name or (meta["name"] if meta["name"] != "pipeline" else "nested_ner")
    meta["name"] = name = _check_name(name.removeprefix(f"{nlp.lang}_"))
    meta["version"] = version = _check_version(version or meta["version"])
    others = [each for each in meta.get("requirements", ()) if not _SET_HERE.match(each)]
    meta["requirements"] = [f"spacy-nested-ner>={__version__}", *others]
    target = output / f"{nlp.lang}_{name}-{version}"
    if source.resolve().is_relative_to(target.resolve()):
        raise NestedNERError(f"The wheel would replace {model}. Name another output folder.")
    output.mkdir(parents=True, exist_ok=True)
    with (
        explain_full_disk(output, "Free some space and run the command again."),
        tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=output) as scratch,
    ):
        clean, built = Path(scratch, "model"), Path(scratch, "built")
        save_pipeline(nlp, clean)
        for file in filter(Path.is_file, (source / each for each in FILENAMES_DOCS)):
            if file.name != "README.md" or not is_package(model):  # a package's is generated
                shutil.copy(file, clean)
        package(clean, Path(scratch), create_sdist=False, require_parent=True)
        _build(Path(scratch, target.name), built / "dist")
        replace_folder(built, target)
    return next(target.glob("dist/*.whl"))


def _build(project: Path, dist: Path) -> None:
    meta: Any = srsly.read_json(project / "meta.json")
    meta["requirements"] = [_UPPER_BOUND.sub(r"\1", each) for each in meta["requirements"]]
    srsly.write_json(project / "meta.json", meta)
    # An isolated build would ask an index for setuptools, and build 1.0 for wheel, which is unused.
    command = [sys.executable, "-P", "-m", "build", "--wheel", "--no-isolation"]
    command.append("--skip-dependency-check")
    result = subprocess.run([*command, "--outdir", dist, project], capture_output=True)
    if result.returncode:
        lines = (result.stdout + result.stderr).decode(errors="replace").strip().splitlines()
        raise NestedNERError("\n".join(["Cannot build the wheel:", *lines[-10:]]))


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z](\w*[A-Za-z0-9])?", name, re.ASCII):
        raise NestedNERError(
            f"--name {name!r} cannot name a package. Use the letters a to z, with digits or "
            "underscores after the first, as in my_model2."
        )
    return name


def _check_version(version: str) -> str:
    try:
        return str(Version(version))
    except InvalidVersion:
        raise NestedNERError(f"--version {version!r} is no version. Give one like 1.0.0.") from None
