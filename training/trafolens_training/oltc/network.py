"""The network: convolutions over time, fine for the edges of events and coarse for their order."""

import io
from itertools import pairwise

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from trafolens.oltc.sound.denoise import INPUTS
from trafolens.oltc.states import UNDER_WAY
from trafolens_training.export import checked_graph, export_onnx


def _layer(inputs: int, outputs: int, size: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = dilation * (size - stride) // 2
    convolution = nn.Conv1d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm1d(outputs), nn.ReLU(inplace=True))


class _Residuals(nn.Module):
    def __init__(self, width: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_layer(width, width, 3, dilation=dilation) for dilation in dilations)

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        for layer in self.layers:
            hidden = hidden + layer(hidden)
        return hidden


def _unfold(hidden: torch.Tensor, factor: int) -> torch.Tensor:
    """Trade channels for time steps."""
    return torch.unflatten(hidden, 1, (-1, factor)).transpose(2, 3).flatten(2)


class StateNetwork(nn.Module):
    """Gives each 10 ms its state, from 7 s of sound on each side. The frame count must divide by 8."""

    def __init__(
        self,
        fine: int = 48,
        coarse: int = 80,
        inputs: int = INPUTS,
        outputs: int = UNDER_WAY + 1,
        dilations: tuple[int, ...] = (1, 2, 4, 8, 16, 32, 20, 3),
    ) -> None:
        super().__init__()
        self.listen = nn.Sequential(_layer(inputs, fine, 4, stride=2), _Residuals(fine, (1, 2)))
        self.order = nn.Sequential(
            _layer(fine, coarse, 4, stride=4),
            _Residuals(coarse, dilations),
            nn.Conv1d(coarse, 4 * fine, 1),
        )
        self.decide = nn.Sequential(_Residuals(fine, (1, 4, 2)), nn.Conv1d(fine, 2 * outputs, 1))

    def logits(self, views: torch.Tensor) -> torch.Tensor:
        heard = self.listen(views)
        return _unfold(self.decide(heard + _unfold(self.order(heard), 4)), 2)

    def forward(self, views: torch.Tensor) -> torch.Tensor:
        logits = self.logits(views)
        return torch.cat([logits[:, :UNDER_WAY].softmax(1), logits[:, UNDER_WAY:].sigmoid()], dim=1)


def _with_weights(graph: bytes, network: StateNetwork) -> bytes:
    """Put a network's weights into the graph of another of its shape. Exporting anew takes seconds."""
    layers = list(network.eval().modules())
    convolutions = [
        fuse_conv_bn_eval(layer, following) if isinstance(following, nn.BatchNorm1d) else layer
        for layer, following in pairwise([*layers, None])
        if isinstance(layer, nn.Conv1d)
    ]
    proto = onnx.load_from_string(graph)
    stored = {tensor.name: tensor for tensor in proto.graph.initializer}
    nodes = [node for node in proto.graph.node if node.op_type == "Conv"]
    for node, convolution in zip(nodes, convolutions, strict=True):
        for name, values in zip(node.input[1:], convolution.parameters(), strict=True):
            stored[name].CopyFrom(onnx.numpy_helper.from_array(values.detach().numpy(), name))
    return bytes(proto.SerializeToString())


def network_files(network: StateNetwork, views: torch.Tensor, like: bytes | None = None) -> dict[str, bytes]:
    """Return the graph to serve, checked on a batch of `views`, and the weights to fine-tune from.

    Args:
        like: The graph of the network that this one was fine-tuned from.
    """
    if like is None:
        graph = export_onnx(network, {"views": views[:1]}, ["probabilities"], free_axes=(2,), tolerance=1e-3)
    else:
        graph = checked_graph(_with_weights(like, network), network, [views[:1]], ["probabilities"], 1e-3)
    weights = io.BytesIO()
    np.save(weights, torch.cat([part.flatten().float() for part in network.state_dict().values()]).numpy())
    return {"model.onnx": graph, "weights.npy": weights.getvalue()}


def load_network(weights: bytes) -> StateNetwork:
    """Rebuild a network from its `weights.npy`."""
    network = StateNetwork()
    parts = network.state_dict().values()
    values = torch.from_numpy(np.load(io.BytesIO(weights))).split([part.numel() for part in parts])
    for part, value in zip(parts, values, strict=True):
        part.copy_(value.view_as(part))
    return network
