"""KServe serving the bare ONNX model over its V1 protocol, the cheaper of its two: `MODEL PORT`."""

import sys

import kserve
import numpy as np
import onnxruntime
import uvicorn


class BareModel(kserve.Model):
    def __init__(self, path):
        super().__init__("dga")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(path, options)
        self._input = self._session.get_inputs()[0].name
        self._output = self._session.get_outputs()[0].name
        self.ready = True

    async def predict(self, payload, headers=None):
        rows = np.asarray(payload["instances"], dtype=np.float32)
        return {"predictions": self._session.run([self._output], {self._input: rows})[0].tolist()}


class LoopbackConfig(uvicorn.Config):
    """KServe has no setting for its address, and would listen on every interface."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options | {"host": "127.0.0.1", "access_log": False})


if __name__ == "__main__":
    path, port = sys.argv[1:]
    uvicorn.Config = LoopbackConfig
    server = kserve.ModelServer(
        http_port=int(port), workers=1, enable_grpc=False, enable_latency_logging=False
    )
    server.start([BareModel(path)])
