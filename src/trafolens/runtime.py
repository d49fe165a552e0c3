"""ONNX Runtime, set up for a server: no telemetry and no spinning threads."""

import os
from typing import Any

from numpy.typing import NDArray

# The runtime reads this when it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


class Network:
    """An ONNX graph on one CPU thread. Calls from several threads are safe.

    Args:
        keep_memory: Reuse working memory between calls, which saves page faults. The peak is then kept for
            ever, so this is only for inputs of bounded size.
    """

    def __init__(self, graph: bytes, *, keep_memory: bool = False) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.enable_cpu_mem_arena = keep_memory
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._input_names = [node.name for node in self._session.get_inputs()]
        self._output_names = [node.name for node in self._session.get_outputs()]

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """Run the graph on its inputs, given in the graph's order, and return all its outputs."""
        outputs: list[NDArray[Any]] = self._session.run(
            self._output_names, dict(zip(self._input_names, inputs, strict=True))
        )
        return outputs
