"""From torch to ONNX, with proof that the two agree."""

import logging
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import torch

from trafolens.errors import ModelError
from trafolens.runtime import Network


def export_onnx(
    module: torch.nn.Module,
    inputs: Mapping[str, torch.Tensor],
    output_names: Sequence[str],
    free_axes: Sequence[int] = (0,),
    tolerance: float = 1e-4,
) -> bytes:
    """Export a module as one ONNX file, and check it against torch.

    Args:
        inputs: Realistic inputs by name, in the order of `forward`, at least 2 long on each free axis.
        free_axes: The axes of every input whose length may vary.
        tolerance: The absolute and relative difference allowed.
    """
    module.eval()
    tensors = tuple(inputs.values())
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module,
            tensors,
            input_names=list(inputs),
            output_names=list(output_names),
            dynamic_shapes=tuple(dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC) for _ in tensors),
            external_data=False,
            verbose=False,
        )
    if program is None:
        raise ModelError("torch exported no ONNX program.")
    proto = program.model_proto
    # The exporter notes stack traces, whose paths would make one model's bytes differ between machines.
    graph = proto.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]
    return checked_graph(proto.SerializeToString(), module, tensors, output_names, tolerance)


def checked_graph(
    content: bytes,
    module: torch.nn.Module,
    tensors: Sequence[torch.Tensor],
    output_names: Sequence[str],
    tolerance: float,
) -> bytes:
    """Return an ONNX file if it answers as the module does."""
    with torch.no_grad():
        expected = module(*tensors)
    answers = Network(content)(*(tensor.numpy() for tensor in tensors))
    for name, ours, theirs in zip(
        output_names, answers, expected if isinstance(expected, tuple) else (expected,), strict=True
    ):
        if not np.allclose(ours, theirs.numpy(), rtol=tolerance, atol=tolerance):
            gap = np.abs(ours - theirs.numpy()).max()
            raise ModelError(f"ONNX and torch differ by {gap:.2g} in {name}, so the model was not published.")
    return content
