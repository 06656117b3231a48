"""`strip` of a 1 GB torch checkpoint, beside loading and saving it with torch."""

import os
import shutil

from benchmarks.process import RLSUBMIT, compare, ratio
from tests.support import pytorch

WRITE = """
import torch
network = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(20)))
optimizer = torch.optim.Adam(network.parameters())
network(torch.randn(2, 2048)).sum().backward()
optimizer.step()
torch.save({"model": network.state_dict(), "optimizer": optimizer.state_dict()}, "agent.pt")
"""
BY_HAND = "import torch; saved = torch.load('agent.pt'); del saved['optimizer']; torch.save(saved, 'slim.pt')"


def measure(scratch):
    python = pytorch.python()
    python("-c", WRITE, cwd=scratch)

    def clear():
        """Otherwise each would wait for the disk to take what the other wrote."""
        shutil.rmtree(scratch / "out", ignore_errors=True)
        (scratch / "slim.pt").unlink(missing_ok=True)
        os.sync()

    ours, baseline = compare(
        [RLSUBMIT, "strip", "agent.pt", "out"], [python.path, "-c", BY_HAND], cwd=scratch, before=clear
    )
    yield (
        f"`strip` of a torch checkpoint of {(scratch / 'agent.pt').stat().st_size / 1e9:.2f} GB",
        f"{ours} ({ratio(ours.seconds, baseline.seconds)})",
        f"`torch.load` and `torch.save`: {baseline}",
        "0.5x, 100 MB",
        ours.seconds <= 0.5 * baseline.seconds and ours.peak < 100e6,
    )
