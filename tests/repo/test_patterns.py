import pytest

from packager.repo.clean_room import clean_room, ignoring_rule, lfs_paths
from packager.repo.patterns import LFS, attribute_line, ignore_pattern, with_lines
from packager.text.quoting import quote
from tests.support.commands import shell

NAMES = ["a b/$store$_x.gz", "#c", "!d", "e*", "f[1]", 'g"h', "i\\j", "é ", "k\nl filter=x", "m\x1b[31m", "n'o"]
OTHERS = ["ex", "f1", "sub/#c", "é", "l", "k"]


def test_lines_match_their_path_alone():
    attributes = with_lines(None, [attribute_line(name, LFS) for name in NAMES])
    assert lfs_paths({".gitattributes": attributes}, NAMES + OTHERS) == set(NAMES)
    with clean_room({".gitignore": with_lines(None, map(ignore_pattern, NAMES))}) as room:
        assert [name for name in NAMES + OTHERS if ignoring_rule(room, [name])] == NAMES


def test_lines_are_added_once_in_the_files_own_style():
    assert with_lines(b"a\r\nb", ["b", "c"]) == b"a\r\nb\r\nc\r\n"
    assert with_lines(b"a\nb\n", ["a"]) == b"a\nb\n"
    assert with_lines(b"a\nb\n", ["a"], last=True) == b"a\nb\na\n"


@pytest.mark.parametrize("name", NAMES)
def test_quoted_words_survive_the_shell_and_are_printable(name):
    assert quote(name).isprintable() and shell(f"printf '<%s>' {quote(name)}") == f"<{name}>"
