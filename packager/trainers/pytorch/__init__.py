"""Plain PyTorch: `torch.save` and safetensors, with any layout around the weights."""

from __future__ import annotations

from packager.text.templating import LOADER_PARTS, PINS
from packager.trainers.model import Exporter, Pins, Trainer, policy_needed
from packager.trainers.pytorch.files import ENDINGS, FORMAT

_EXAMPLE = """net = MyNetwork()
net.load_state_dict(torch.load(rlsubmit_eval.checkpoint_prefix(folder)))
net.eval()
return lambda observation: int(net(torch.as_tensor(observation).float()).argmax())"""

TRAINER = Trainer(
    name="torch",
    title="PyTorch",
    formats=(FORMAT,),
    marks=(*ENDINGS, ".ckpt", "pytorch_model"),
    loader=LOADER_PARTS / "pytorch.py",
    exporter=Exporter("export.pytorch", {FORMAT.name: ("onnxscript",)}),
    library="torch",
    pins=(Pins("3.11", PINS / "torch.txt"),),
    needs_policy=True,
    always_pinned=True,
    script_needs=policy_needed(_EXAMPLE),
    init_flags=("--policy", "MODULE:FUNCTION", "--environment", "ID"),
)
