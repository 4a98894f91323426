"""Time whole tfprof commands beside xprof's and xprof-rs's, on any profile files."""

import argparse
import statistics
from pathlib import Path

from timing import TFPROF, Cost, measure_on_copy, median

# Each of ours, and the peers' commands that do the nearest job.
JOBS = {
    "summary": (["summary", "{}"], {"xprof": ["get_overview", "{}"], "xprof-rs": ["get_overview", "{}"]}),
    "sql": (["sql", "{}", "-c", "select name, self_time_ps from op_metrics order by 2 desc limit 10"], {}),
    "export": (["export", "{}", "-o", "lake"], {"xprof": ["create_events_db", "--session_id", "{}"]}),
}


def compare(commands: dict[str, list[str]], profile: Path, repeats: int) -> dict[str, Cost]:
    """The commands take turns, so that a slow spell of the machine falls on all alike."""
    costs: dict[str, list[Cost]] = {tool: [] for tool in commands}
    for _ in range(repeats):
        for tool in list(costs):
            try:
                costs[tool].append(measure_on_copy(commands[tool], profile))
            except RuntimeError as error:
                print(f"  {tool} fails: {str(error).strip().splitlines()[-1][:100]}")
                del costs[tool]
    return {tool: median(runs) for tool, runs in costs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profiles", nargs="+", type=Path)
    parser.add_argument("--xprof", help="the xprof executable, in an environment of its own")
    parser.add_argument("--xprof-rs", help="the xprof-rs executable")
    parser.add_argument("--job", action="append", choices=JOBS, help="default: all")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    peers = {"xprof": arguments.xprof, "xprof-rs": arguments.xprof_rs}
    for job in arguments.job or JOBS:
        ours, theirs = JOBS[job]
        commands = {"tfprof": [TFPROF, *ours]} | {tool: [peers[tool], *theirs[tool]] for tool in theirs if peers[tool]}
        speedups: dict[str, list[float]] = {}
        for profile in arguments.profiles:
            print(f"{job}: {profile.name}, {profile.stat().st_size / 1e6:,.1f} MB", flush=True)
            costs = compare(commands, profile, arguments.repeats)
            print(f"  tfprof    {(own := costs.pop('tfprof'))}")
            for tool, cost in costs.items():
                speedups.setdefault(tool, []).append(cost.seconds / own.seconds)
                ratios = (
                    f"{speedups[tool][-1]:.2f} times our time, {cost.megabytes / own.megabytes:.2f} times our memory"
                )
                print(f"  {tool:9} {cost}: {ratios}", flush=True)
        for tool, ratios_of_tool in speedups.items():
            print(f"{job}: geometric mean against {tool}: {statistics.geometric_mean(ratios_of_tool):.2f}")


if __name__ == "__main__":
    main()
