"""Renders one Mako template. Templates import their tables as packages under src/."""

import argparse
import sys
from pathlib import Path

from mako.template import Template

SOURCE_ROOT = Path(__file__).resolve().parent.parent


def imported_tables() -> list[str]:
    files = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
    return sorted(file for file in files if file and Path(file).is_relative_to(SOURCE_ROOT))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("template", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("depfile", type=Path)
    parser.add_argument("variables", nargs="*", metavar="NAME=VALUE")
    args = parser.parse_args()

    sys.path.insert(0, str(SOURCE_ROOT))
    variables = dict(variable.split("=", 1) for variable in args.variables)
    text = f"// Generated from {args.template.name}; do not edit.\n"
    text += Template(args.template.read_text(encoding="utf-8"), strict_undefined=True).render(**variables)

    # An unchanged output keeps its time stamp, so nothing that includes it is rebuilt.
    if not args.output.exists() or args.output.read_text(encoding="utf-8") != text:
        args.output.write_text(text, encoding="utf-8")
    target, *tables = (path.replace(" ", "\\ ") for path in [str(args.output), *imported_tables()])
    args.depfile.write_text(f"{target}: {' '.join(tables)}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
