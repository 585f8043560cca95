"""Measures hushmeter beside its peers, checks every answer, and judges each target.

Parts: masks, evaluator, gateway, queries (with the paper's Tables 2 and 3), paper (Tables 1 and 4).
"""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from bench import comparison, components, evaluator, gateway, gateway_fleet, masks, paper
from bench.figures import Figures, conclude, machine

_PARTS: dict[str, Callable[[Figures, argparse.Namespace], None]] = {
    "masks": lambda figures, given: masks.run(figures, given.log_masks),
    "evaluator": lambda figures, given: components.run_evaluator(figures, given.log_terms),
    "gateway": lambda figures, given: components.run_gateway(figures, given.gateway_meters),
    "queries": lambda figures, given: comparison.run(
        figures, given.log_rows, given.out / "peers.svg", with_peers=given.peers, keep=given.keep
    ),
    "paper": lambda figures, given: paper.run(figures, given.columns),
}


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default, all")
    sizes = [
        ("--log-masks", range(10, 25), masks.FULL_LOG_READINGS, "masks: 2^N readings"),
        ("--log-terms", range(14, 22), evaluator.TARGET_LOG_TERMS, "evaluator: 2^N terms"),
        ("--gateway-meters", None, gateway.METERS, "gateway: N meters"),
        ("--log-rows", range(10, 21), comparison.FULL_LOG_ROWS, "queries: 2^N rows"),
        ("--columns", range(1, 25), paper.FULL_COLUMNS, "paper: Table 4 up to N columns"),
    ]
    for flag, choices, full, meaning in sizes:
        about = f"{meaning} (default: {full})"
        parser.add_argument(flag, type=int, choices=choices, default=full, metavar="N", help=about)
    parser.add_argument("--no-peers", dest="peers", action="store_false", help="queries: ours only")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="queries: keep the import here, and use it again"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("build/bench"), metavar="DIR", help="for JSON and the plot"
    )
    options = parser.parse_args(arguments)
    if unknown := set(options.parts) - _PARTS.keys():
        parser.error(f"there is no part {min(unknown)}: choose among {', '.join(_PARTS)}")
    if options.gateway_meters < 1 or options.gateway_meters % gateway_fleet.COHORT_SIZE:
        parser.error(f"--gateway-meters must be a multiple of {gateway_fleet.COHORT_SIZE}")
    return options


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parse(arguments)
    if sys.platform != "linux":
        sys.exit("the benchmark pins cores and reads /proc: run it on Linux")
    print(f"{machine()}\n", flush=True)
    targets = []
    for part in options.parts or _PARTS:
        figures, start = Figures(part), time.monotonic()
        _PARTS[part](figures, options)
        figures.save(options.out)
        targets += figures.targets
        print(f"{part} took {time.monotonic() - start:.0f} s", file=sys.stderr)
    conclude(targets)


if __name__ == "__main__":
    main()
