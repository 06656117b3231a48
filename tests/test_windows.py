"""What differs on Windows, as far as another system can show it."""

import subprocess

import pytest

from packager.text.portable import decode_name, encode_name, path_of_file_url
from packager.text.quoting import move_command, quote


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("file:///C:/my%20work/x.git", r"C:\my work\x.git"),
        ("file://C:/x.git", r"C:\x.git"),
        ("file://localhost/c:/x.git", r"c:\x.git"),
        ("file://server/share/x.git", r"\\server\share\x.git"),
        ("file:////server/share/x.git", r"\\server\share\x.git"),
    ],
)
def test_file_urls(url, path):
    assert path_of_file_url(url, windows=True) == path


def test_a_drive_is_a_folder_elsewhere():
    assert path_of_file_url("file:///C:/x.git", windows=False) == "/C:/x.git"


@pytest.mark.parametrize("word", [r"C:\runs\a", "my entry", "C:\\my runs\\", "it's mine", ""])
def test_words_are_quoted_as_python_quotes_them_for_windows(word):
    assert quote(word, windows=True) == subprocess.list2cmdline([word])


def test_what_cmd_would_act_on_is_quoted():
    assert quote("a&b", windows=True) == '"a&b"'
    assert move_command("ckpt (1).2", "ckpt.2", windows=True) == 'move "ckpt (1).2" ckpt.2'


def test_any_name_survives():
    assert encode_name(decode_name(b"caf\xe9 \xff")) == b"caf\xe9 \xff"
