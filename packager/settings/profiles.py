"""What each competition and host expects, as settings. Hosts change their limits, so each names its source."""

from __future__ import annotations

from typing import Any

from packager.text.sizes import GB, GIB, MB, MIB

# minerllabs/competition_submission_template, issues 10 and 26. The starter kits put files over 5 MiB in LFS.
_AICROWD: dict[str, Any] = {
    "limits.raw_file": 10 * MB,
    "limits.lfs_threshold": 5 * MIB,
    "host.needs_aicrowd_json": True,
    "submission.home": "/home/aicrowd",
    "host.user": "aicrowd",
    "host.has_classic_builder": True,
}

PROFILES: dict[str, dict[str, Any]] = {
    "aicrowd": _AICROWD,
    # Unity-Technologies/obstacle-tower-challenge: README.md and env.sh.
    "obstacle-tower": {
        **_AICROWD,
        "host.challenge": "unity-obstacle-tower-challenge-2019",
        "host.default_python": "3.6",
        "evaluation.variables": {"OTC_EVALUATION_ENABLED": "true"},
        "environment.command": ("./env.sh",),
        "environment.variables": {"OTC_EVALUATION_ENABLED": "true", "OTC_DEMO_EVALUATION": "true"},
        "environment.agent_port": 5005,
    },
    # The overview page of Kaggriculture, 2026. Other competitions allow more.
    "kaggle": {
        "host.target": "kaggle",
        "limits.archive": 100 * MIB,
        "evaluation.memory": int(6.5 * GIB),
        "evaluation.cpus": 1.6,
        "evaluation.timeout": 4
        * 3600,  # Each game has its own clocks, and a seat that searches may use all that they allow.
        "host.default_python": "3.11",
        # Measured from inside validation episodes in 2026: shMotaharpour/Chista, KaggleProbes. Gymnasium is what
        # kaggle-environments 1.33.2 requires. TensorFlow and ONNX are in Kaggle/docker-python, at versions not known.
        "host.packages": {
            "numpy": "2.4.6",
            "scipy": "1.15.3",
            "torch": "2.6.0",
            "jax": "0.5.2",
            "gymnasium": "1.2.0",
            "tensorflow": "",
            "onnx": "",
        },
    },
    # codalab/codabench: compute_worker.py, and the default limit on time in src/settings/base.py.
    "codabench": {"host.target": "codabench", "host.default_python": "3.11"},
    # GitHub Docs on large files, and git-lfs issue 4101. The LFS limit is that of the Free and Pro plans.
    "github": {"limits.raw_file": 100 * MIB, "limits.lfs_threshold": 50 * MIB, "limits.lfs_file": 2 * GIB},
    # GitLab.com's settings page, and gitlab issue 428188. A push holds at most 5 GiB, so no file can be larger.
    "gitlab": {
        "limits.raw_file": 100 * MIB,
        "limits.lfs_threshold": 50 * MIB,
        "limits.lfs_file": 5 * GIB,
        "limits.submission": 10 * GB,
        "limits.repository": 10 * GB,
    },
    # huggingface_hub issues 687 and 2666, and the Hub's page on storage limits.
    "huggingface": {
        "limits.raw_file": 10 * MIB,
        "limits.raw_binary": MB,
        "limits.lfs_threshold": 10 * MIB,
        "limits.lfs_file": 500 * GB,
    },
}
