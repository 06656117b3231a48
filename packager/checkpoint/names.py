"""Files that desktops leave in any folder."""


def is_desktop_litter(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name in (".DS_Store", "Thumbs.db", "desktop.ini") or name.startswith("._")
