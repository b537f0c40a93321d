"""How the time of `convert` grows with its input, for each file of one sentence a line or block.

python benchmarks/convert_speed.py FILE [FILE...]
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

from spacy_nested_ner import NestedNERWarning, convert


def seconds(file: Path, copies: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, file.name)
        path.write_bytes((file.read_bytes() + b"\n") * copies)
        started = time.process_time()
        convert(path, Path(folder, "out.spacy"))
        return time.process_time() - started


if __name__ == "__main__":
    warnings.simplefilter("ignore", NestedNERWarning)
    for file in map(Path, sys.argv[1:]):
        seconds(file, 1)  # imports spaCy
        once, tenfold = seconds(file, 1), seconds(file, 10)
        print(f"| {file.name} | {once:.2f} s | {tenfold:.2f} s | {tenfold / once:.1f} times |")
