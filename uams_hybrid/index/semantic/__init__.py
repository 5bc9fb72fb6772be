"""Search by meaning. `client.py` and `erasure.py` run in the caller; the engine runs in the model worker."""

import os

# The libraries read these as they load. A later call would not keep onnxruntime from making a device id.
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")
