"""`write FOLDER` saves checkpoints in the layouts that people use. `read FILE...` prints what torch finds in each."""

import argparse
import hashlib
import json
import os
import sys
from unittest import mock

import numpy as np
import safetensors.torch
import torch
from torch_net import make_network


def write(folder):
    os.chdir(folder)
    os.mkdir("run")
    torch.manual_seed(0)
    network = make_network()
    optimizer = torch.optim.Adam(network.parameters(), 0.01)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1000)
    for step in range(1, 301):
        observations = torch.randn(256, 4)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(observations), observations[:, :2].argmax(1)).backward()
        optimizer.step()
        weights = network.state_dict()
        nested = {"step": step, "model": weights, "optimizer": optimizer.state_dict(), "lr": scheduler.state_dict()}
        if step in (90, 300):
            torch.save(nested, f"run/agent_{step}.pt")

    base = torch.randn(6, 5, 4, 3)
    views = {
        "last": base.to(memory_format=torch.channels_last),
        "turned": base.permute(2, 0, 3, 1),
        "part": base[2:, 1, ::2],
    }
    views |= {"wide": base[0, 0, 0].expand(7, 3), "half": base.half(), "brain": base.bfloat16(), "none": base[:0]}
    views |= {"parameter": torch.nn.Parameter(base), "attention_mask": torch.full((2, 2), -np.inf), "flag": base > 0}
    torch.save(weights, "alone.pth")
    torch.save(views, "views.pt")
    torch.save((weights, dict(weights), optimizer.state_dict()), "ddpg.cleanrl_model")
    torch.save({"state_dict": weights, "optimizer_states": [optimizer.state_dict()], "blob": b"\xff"}, "epoch=3.ckpt")
    torch.save({**nested, "args": argparse.Namespace(lr=np.float32(1)), "mean": np.ones(3)}, "numpy.pt")
    torch.save(nested, "legacy.pth.tar", _use_new_zipfile_serialization=False)
    with mock.patch("torch.serialization.location_tag", lambda storage: "cuda:0"):
        torch.save(nested, "cuda.pt")
    safetensors.torch.save_file(dict(weights), "model.safetensors")
    torch.save(network, "module.pt")
    torch.save(network, "legacy-module.pt", _use_new_zipfile_serialization=False)
    torch.save(nested, "legacy-4.pt", _use_new_zipfile_serialization=False, pickle_protocol=4)
    tagged, small = base.clone(), base.to(torch.float8_e4m3fn)
    tagged.unit = "metres"
    torch.save({"tagged": tagged, "small": small, "wide": base.abs().to(torch.uint16)}, "newer.bin")
    torch.save({"0.weight": (base * np.nan).to(torch.float8_e4m3fn)}, "diverged-8.pt")
    torch.save({"model": weights, "activations": [torch.tanh, torch.nn.functional.gelu]}, "functions.pt")
    os.mkdir("parts")
    for part in ("actor", "critic"):
        torch.save(nested, f"parts/{part}.ckpt")
    torch.save({"model": weights, "exit": os.system}, "hostile.pt")
    torch.save({"model": {"0.weight": base * np.nan}}, "diverged.pt")
    torch.jit.save(torch.jit.script(network.eval()), "scripted.pt")
    torch.onnx.export(network, (torch.zeros(1, 4),), "model.onnx", external_data=False, verbose=False)


def described(value, path=""):
    if isinstance(value, torch.Tensor):
        flat = value.detach().contiguous().view(-1)
        data = flat.view(torch.uint8).numpy().tobytes() if flat.numel() else b""
        return {path: hashlib.sha256(data).hexdigest()}
    if isinstance(value, torch.nn.Module):
        return described(value.state_dict(), path)
    if not isinstance(value, (dict, list, tuple)):
        return {path: repr(value)}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: text for key, item in items for name, text in described(item, f"{path}/{key}".lstrip("/")).items()}


def read(*paths):
    def load(path):
        if path.endswith(".safetensors"):
            return safetensors.torch.load_file(path)
        is_packed = os.path.exists(os.path.join(os.path.dirname(path), "rlsubmit-manifest.json"))
        options = {"mmap": "legacy" not in path} if is_packed else {"map_location": "cpu"}
        return torch.load(path, weights_only=not path.endswith(("numpy.pt", "module.pt", "-4.pt")), **options)

    return {path: described(load(path)) for path in paths}


if __name__ == "__main__":
    print(json.dumps({"write": write, "read": read}[sys.argv[1]](*sys.argv[2:])))
