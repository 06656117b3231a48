"""From the files of a repository to a Dockerfile, and to the builder that it needs."""

import pytest

from packager.entry.scaffold.image import gpu_notes, requirement_lines
from packager.images.recipe import recipe_for
from packager.images.tree_files import reads_the_tree
from packager.settings import Settings
from packager.trainers.stacks import Stack
from tests.support.commands import write


def recipe(folder, files):
    write(folder, files)
    return recipe_for(folder, Settings())


@pytest.mark.parametrize(
    ("text", "needs_buildkit"),
    [
        ("FROM --platform=$BUILDPLATFORM python\n", True),
        ("FROM python\nRUN \\\n  # a cache\n  --mount=type=cache,target=/x true\n", True),
        ("FROM python\nADD --keep-git-dir=true https://example.com/x.git /x\n", True),
        ("FROM python\nRUN <<END\ntrue\nEND\n", True),
        ("FROM --platform=linux/amd64 python\nCOPY --from=a --chown=b . .\n", False),
        ("FROM python\n# RUN --mount=type=cache\nRUN pip install \\\n  --no-deps x\n", False),
    ],
)
def test_buildkit_syntax(text, needs_buildkit, tmp_path):
    assert bool(recipe(tmp_path, {"Dockerfile": text}).buildkit_syntax) == needs_buildkit


@pytest.mark.parametrize(
    ("files", "base"),
    [
        ({"requirements.txt": "", "runtime.txt": "python-3"}, "python:3.7-slim-bookworm"),
        ({"requirements.txt": "", "runtime.txt": "python-3.6"}, "python:3.6-slim"),
        ({"Pipfile": '[requires]\npython_version = "3.11"', "runtime.txt": "python-3.9"}, "python:3.11-slim-bookworm"),
    ],
)
def test_the_base_names_python_and_debian(files, base, tmp_path):
    assert recipe(tmp_path, files).dockerfile.startswith(f"FROM {base}\n")


@pytest.mark.parametrize("line", ["-e .", "./lib", "vendor/lib", "x.whl", "x @ file:lib", "-r more.txt", ".[gpu]"])
def test_local_requirements(line):
    assert reads_the_tree(f"numpy\n{line}\n")
    assert not reads_the_tree(f"numpy\n# {line}\nx @ git+https://example.com/x.git\n")


@pytest.mark.parametrize(("version", "package"), [("2.13.1", "tensorflow"), ("2.14.0", "tensorflow[and-cuda]")])
def test_cuda_is_asked_of_pip_only_where_it_has_it(version, package):
    assert requirement_lines({"tensorflow": version}, gpu=True) == [f"{package}=={version}"]
    assert bool(gpu_notes(Stack("3.11", "tensorflow", {"tensorflow": version}, {}))) == (package == "tensorflow")
