import random
import subprocess

from packager.repo.pointer import Pointer, parse_pointer

OID = "4d7a" * 16
CANONICAL = Pointer(OID, 12345).serialize().decode()
CHANGES = [
    ("\n", "\r\n"),
    ("\noid", "\n\noid"),
    ("\noid", "\n \noid"),
    ("12345\n", "12345"),
    ("12345\n", "12345\n\n \n"),
    *(("12345", size) for size in ("0012345", "+5", "-5", "-0", "0", "", " 5", "5 ", "1e3", "9" * 19, str(2**63 - 1))),
    *(("version", start + "version") for start in ("\ufeff", "\n", " ", "<<<<<<< HEAD\n", f"ext-0-a sha256:{OID}\n")),
    ("git-lfs.github.com", "hawser.github.com"),
    ("https://git-lfs.github.com/spec/v1", "http://git-media.io/v/2"),
    ("spec/v1", "spec/v2"),
    *((OID, oid) for oid in (OID.upper(), OID[:-1], OID + "0", OID + " ")),
    ("oid sha256", "oid sha1"),
    ("oid ", "oid\t"),
    *(
        ("\noid", f"\n{key} sha256:{OID}\noid")
        for key in ("ext-0-a", "ext-1-b", "ext-0-c", "ext-10-a", "ext-2-a-b", "foo")
    ),
    ("\noid", "\next-3-a sha256:abc\noid"),
    ("\nsize", f"\next-4-a sha256:{OID}\nsize"),
    ("\nsize", "\nsize 1\nsize"),
    ("\noid", "\nsize 1\noid"),
]


def test_agrees_with_git_lfs():
    generator, texts = random.Random(1), {CANONICAL}
    for changes in [*([change] for change in CHANGES), *(generator.sample(CHANGES, 2) for _ in range(120))]:
        text = CANONICAL
        for old, new in changes:
            text = text.replace(old, new)
        texts.add(text)
    verdicts = set()
    for data in (text.encode() for text in sorted(texts)):
        oracle = subprocess.run(["git-lfs", "pointer", "--check", "--stdin"], input=data, capture_output=True)
        assert (parse_pointer(data) is not None) == (oracle.returncode == 0), data
        verdicts.add(oracle.returncode)
    assert verdicts == {0, 1}
