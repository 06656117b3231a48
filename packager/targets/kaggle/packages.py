"""The packages that Kaggle gives an agent, and those that each of its games needs."""

from __future__ import annotations

import re
from collections.abc import Sequence, Set
from pathlib import Path

from packager.settings import Settings
from packager.targets.archive.platform_image import Package, Platform
from packager.text.package_names import library_name
from packager.text.templating import PINS
from packager.trainers.stacks import read_pins

HOME = "/kaggle_simulations"
KAGGLE_PINS = PINS / "kaggle.txt"

# The profile has the versions that were measured on Kaggle. These are the ones that its image's lists name: those of
# Kaggle/docker-python v163, of its base, googlecolab/backend-info of 2025-07-25, and of kaggle-environments 1.33.2.
# A version is left out where those give none, or one that does not work with the NumPy that was measured.
# Each is MODULE, or MODULE=PACKAGE where the names differ, and then perhaps ==VERSION.
_LISTED = """
    absl=absl-py brotli cachetools cffi chex==0.1.90 click cloudpickle==3.1.1 cv2=opencv-python-headless
    dateutil=python-dateutil dill==0.3.8 dotenv=python-dotenv einops==0.8.1 filelock flask flax==0.10.6
    google=protobuf gym==0.25.2 gymnax==0.0.8 h5py==3.14.0 imageio IPython=ipython==7.34.0
    jinja2 joblib==1.5.1 keras lightgbm==4.6.0
    matplotlib ml_dtypes=ml-dtypes more_itertools=more-itertools msgpack==1.1.1 networkx==3.5 numba omegaconf
    onnx==1.18.0 open_spiel=open-spiel==2.0.1 optax==0.2.5 orbax=orbax-checkpoint==0.11.19 orjson==3.11.1 packaging
    pandas==2.2.2 pettingzoo PIL=pillow==11.3.0 pokerkit==0.6.3 polars==1.25.2 psutil pyarrow pydantic pygame pyjson5
    pyspiel=open-spiel==2.0.1 ray regex rich safetensors==0.5.3 seaborn shapely shimmy six skimage=scikit-image
    sklearn=scikit-learn sortedcontainers sympy==1.13.1 tabulate tenacity termcolor timm==1.0.19 toml toolz
    torchvision==0.21.0 tqdm transformers tree=dm-tree upath=universal-pathlib xgboost==2.0.3 yaml=pyyaml
    zstandard==0.23.0
"""
_RESTS_ON = {
    **dict.fromkeys(("chex", "flax", "gymnax", "optax", "orbax"), ("jax", "scipy")),
    **dict.fromkeys(("jax", "lightgbm", "skimage", "sklearn", "xgboost"), ("scipy",)),
    **dict.fromkeys(("pettingzoo", "shimmy"), ("gymnasium",)),
    "keras": ("tensorflow",),
    "timm": ("torch", "torchvision"),
    "torchvision": ("torch", "PIL"),
}
_COME_WITH_THEM = {"jaxlib", "farama-notifications", "setuptools"}


def _packages(settings: Settings) -> dict[str, Package]:
    """By the module that each provides."""
    versions = {module: (module, version) for module, version in settings.host.packages.items()}
    for text in _LISTED.split():
        names, _, version = text.partition("==")
        versions[names.partition("=")[0]] = (names.rpartition("=")[2], version)
    return {module: Package(*one, _RESTS_ON.get(module, ())) for module, one in versions.items()}


def on_kaggle(settings: Settings) -> set[str]:
    """The libraries that need no vendoring."""
    loader = {name for versions in read_pins(KAGGLE_PINS) for name in versions}
    said = {text.partition("==")[0] for text in settings.archive.packages}
    return set(
        map(library_name, {*(one.name for one in _packages(settings).values()), *loader, *said, *_COME_WITH_THEM})
    )


def platform_for(settings: Settings, game: str | None, folders: Sequence[Path], modules: Set[str]) -> Platform:
    """With no `game`, it is for seats alone. `modules` are installed whether or not the archives name them."""
    pins = next((path for path in (PINS / "games").iterdir() if game and game.startswith(path.stem)), None)
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    code = b"\n".join(path.read_bytes() for path in files if path.suffix == ".py" and path.parent in folders)
    programs = {
        "nodejs": game == "lux_ai_2021" or re.search(rb"""["']node["' ]""", code),
        "g++": re.search(rb"""["'](?:g\+\+|gcc|make)["' ]""", code),
        "libgomp1": "lightgbm" in modules
        or b"lightgbm" in code
        or any(path.suffix == ".so" for path in files if "vendor" not in path.parts),
    }
    apt = [name for name, is_needed in programs.items() if is_needed]
    return Platform(HOME, settings.host.default_python, _packages(settings), KAGGLE_PINS, pins, apt, modules)


def missing_modules(platform: Platform, exceptions: str, installed: Set[str]) -> set[str]:
    """A pickle, or a library in the archive, may import what the archive's own code does not name."""
    missing = (set(re.findall(r"No module named '(\w+)", exceptions)) & platform.packages.keys()) - installed
    return missing | _modules_of_the_game(platform, missing)


def _modules_of_the_game(platform: Platform, missing: Set[str]) -> set[str]:
    """An agent that lacks one of these has probably imported the game itself, and would lack the next one too."""
    pins = read_pins(platform.referee_pins)[0] if platform.referee_pins else {}
    modules = {module for module, package in platform.packages.items() if package.name in pins}
    return modules if modules & missing else set()
