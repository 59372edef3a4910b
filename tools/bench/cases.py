"""Reads the tab-separated tables of the benchmark: lists of cases, and results."""

import csv
from collections.abc import Sequence
from pathlib import Path

Row = dict[str, str]


def read_table(path: Path) -> list[Row]:
    """The rows under the header, without blank lines and comments."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    kept = (line for line in lines if line.strip() and not line.lstrip(' "').startswith("#"))
    header, *rows = csv.reader(kept, delimiter="\t")
    names = [name.strip().lower() for name in header]
    return [{name: cell.strip() for name, cell in zip(names, row, strict=False)} for row in rows]


def read_cases(path: Path, filters: Sequence[str]) -> list[Row]:
    """The cases whose group or name is among the filters; all of them if there are none."""
    cases = read_table(path)
    for word in filters:
        if not any(word in (case["group"], case["name"]) for case in cases):
            raise SystemExit(f"{path}: no group or case is named '{word}'")
    return [case for case in cases if not filters or {case["group"], case["name"]} & set(filters)]
