"""Checks that the manual's tables of variables, extensions and formats say what the code does."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "src"))

from compiler.lower.images.formats import FORMATS  # noqa: E402
from vulkan import support  # noqa: E402


def find(pattern: str, path: str) -> set[tuple[str, ...]]:
    return {match.groups() for match in re.finditer(pattern, (ROOT / path).read_text(encoding="utf-8"))}


def main() -> int:
    settings, environment, features = "src/device/settings.cpp", "docs/environment.md", "docs/features.md"
    format_rows = find(r"\| (`[A-Z]\d[^|]*) \| ([A-Z, ]+) \|", features)
    tables: dict[str, tuple[set[tuple[str, ...]], set[tuple[str, ...]]]] = {
        "variable": (
            find(r'\{"(TESSERA_\w+)",\s*"([^"]+)"', settings),
            find(r"\| `(TESSERA_\w+)` \| ([^|]+) \|", environment),
        ),
        "debug switch": (
            find(r'\{"(\w+)",\s*&DebugSwitches::\w+,\s*"([^"]+)"', settings),
            find(r"\| `([a-z]+)` \| ([^|]+) \|", environment),
        ),
        "extension": (
            {(name,) for name in [*support.INSTANCE_EXTENSIONS, *support.DEVICE_EXTENSIONS]},
            find(r"`(VK_[A-Z]+_[a-z0-9]\w+)`", features),
        ),
        "format": (
            {(entry.channels, entry.numeric) for entry in FORMATS},
            {
                (c.strip("`"), t)
                for channels, types in format_rows
                for c in channels.split(", ")
                for t in types.split(", ")
            },
        ),
    }
    failed = False
    for kind, (code, manual) in tables.items():
        failed |= not code or code != manual
        for entry in sorted(code ^ manual):
            print(f"only the {'code' if entry in code else 'manual'} has the {kind} {entry}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
