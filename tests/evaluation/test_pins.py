import pytest

from packager.images.pins import unpinned_packages
from packager.images.recipe import recipe_for
from packager.settings import Settings
from packager.text.templating import PINS
from tests.support.commands import write

FROM = "FROM python:3.11-slim\n"


@pytest.mark.parametrize(
    ("files", "loose"),
    [
        (
            {"Dockerfile": FROM + "RUN pip install -U pip && \\\n  pip3 install numpy 'jax>=0.4' gym==0.25.2\n"},
            "numpy, jax",
        ),
        ({"Dockerfile": FROM + "RUN pip install -r /tmp/requirements.txt\n", "requirements.txt": "a==1.*\nb==2"}, "a"),
        ({"Dockerfile": FROM + "RUN pip install -i https://example.com/simple -e . ./wheels/a.whl $EXTRA\n"}, None),
        ({"Dockerfile": FROM + "# RUN pip install numpy\nRUN pip install -c c.txt a\n", "c.txt": "A==1"}, None),
        ({"requirements.txt": "-r more/base.txt\na[x]==1; python_version > '3'  # b\n", "more/base.txt": "c"}, "c"),
        ({"requirements.txt": "a==1 \\\n  --hash=sha256:00\ngit+https://example.com/b@0123abc\n"}, None),
        ({"requirements.txt": "git+https://token@example.com/b@main"}, "git+https://example.com/b@main"),
        ({"environment.yml": "dependencies: [python=3.11, pip, scipy, {pip: [a==1, b]}]"}, "scipy, b"),
        ({"Pipfile": '[packages]\na = "*"\nb = "==1"\n'}, "a"),
        ({"Pipfile": '[packages]\na = "*"\n', "Pipfile.lock": "{}"}, None),
        ({"requirements.txt": (PINS / "dopamine-4.1.2.txt").read_text()}, None),
    ],
)
def test_unpinned_packages(files, loose, tmp_path):
    write(tmp_path, files)
    messages = [finding.message for finding in unpinned_packages(tmp_path, recipe_for(tmp_path, Settings()))]
    assert [message.partition(" given for ")[2].partition(", so ")[0] for message in messages] == [loose] * bool(loose)
