"""The one place that starts ONNX Runtime."""

import os
from typing import Any

# Its official builds otherwise send usage reports to Microsoft. It reads this as it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnx
import onnxruntime


def open_session(model: onnx.ModelProto, threads: int = 1) -> Any:
    """With one thread there is no pool, so the session also works in a forked process."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # it would keep a plan for every combination of sizes
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # torch runs between
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
