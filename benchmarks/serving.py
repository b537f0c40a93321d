"""Latency and memory of examples/serve.py, over loopback.

    python benchmarks/serving.py MODEL TEST.spacy [REQUESTS]

Each request is a test sentence with one word that the server has never seen.
"""

import os
import socket
import subprocess
import sys
import time
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil
from speed import ONE_THREAD, read_docs


def send(port: int, texts: list[str], n_requests: int, server: psutil.Process) -> None:
    connection, seconds = HTTPConnection("127.0.0.1", port), []
    for number, text in enumerate(islice(cycle(texts), n_requests), 1):
        started = time.perf_counter()
        connection.request("POST", "/mentions", f"{text} new{number}word".encode())
        answer = connection.getresponse()
        if answer.read()[:1] != b"[":
            sys.exit(f"Request {number} got the status {answer.status}.")
        seconds.append(time.perf_counter() - started)
        if number % (n_requests // 10) == 0:
            print(f"| {number:,} | {server.memory_info().rss / 1e6:.1f} MB |", flush=True)
    median, p99 = 1000 * np.percentile(seconds, [50, 99])
    print(f"Median {median:.1f} ms, p99 {p99:.1f} ms.")


def main(model: str, data: str, n_requests: str = "100000") -> None:
    texts = [doc.text for doc in read_docs(data)]
    with socket.create_server(("127.0.0.1", 0)) as listener:  # requests wait until the model is up
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        options = "--fd", str(listener.fileno()), "--log-level", "warning"
        server = psutil.Popen(
            [sys.executable, "-m", "uvicorn", "examples.serve:app", *options],
            cwd=Path(__file__).parents[1],
            env=os.environ | ONE_THREAD | {"MODEL": str(Path(model).resolve())},
            pass_fds=[listener.fileno()],
            stdin=subprocess.DEVNULL,
        )
        port = listener.getsockname()[1]
    try:
        send(port, texts, int(n_requests), server)
    finally:
        server.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
