"""Totals the cases in a log of `meson test`, which itself counts a whole GoogleTest program as one."""

import json
import re
import sys
from collections import Counter
from pathlib import Path


def count(test: dict[str, str]) -> Counter[str]:
    totals = re.findall(r"^\[ +(PASSED|FAILED|SKIPPED) +\] (\d+) tests?\b", test.get("stdout", ""), re.MULTILINE)
    cases = Counter({verdict: int(number) for verdict, number in totals})
    verdict = {"OK": "PASSED", "SKIP": "SKIPPED"}.get(test["result"], "FAILED")
    if not cases or (verdict == "FAILED" and not cases[verdict]):
        cases[verdict] += 1
    return cases


def main() -> None:
    lines = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()
    total = sum((count(json.loads(line)) for line in lines), Counter())
    print(f"{total['PASSED']} passed, {total['FAILED']} failed, {total['SKIPPED']} skipped")


if __name__ == "__main__":
    main()
