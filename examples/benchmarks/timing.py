"""Times one function in a process of its own: python timing.py MODULE FUNCTION INPUTS RUNS."""

import importlib
import json
import pickle
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np


def save(data, folder):
    """Arrays go as .npy, which a peer's older NumPy reads too."""
    arrays = {name: value for name, value in data.items() if isinstance(value, np.ndarray)}
    for name, array in arrays.items():
        np.save(Path(folder) / name, array)
    (Path(folder) / "rest").write_bytes(
        pickle.dumps({name: data[name] for name in data.keys() - arrays.keys()})
    )


def measure(module, function, data, runs=3, python=sys.executable):
    """The fastest run's result with its `seconds`, and the process's peak `megabytes`; None if it cannot run.

    Imports and compilation fall in the first run, so with several runs they are not counted.
    """
    with tempfile.TemporaryDirectory() as folder:
        save(data, folder)
        done = subprocess.run(
            [python, __file__, module, function, folder, str(runs)], capture_output=True, text=True
        )
    if done.returncode:
        print(
            f"  {function} did not run: {(done.stderr.strip().splitlines() or ['killed'])[-1]}",
            file=sys.stderr,
        )
        return None
    return json.loads(done.stdout.splitlines()[-1])


def peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, getrusage would also count the parent that started this process.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main(module, function, folder, runs):
    data = pickle.loads((Path(folder) / "rest").read_bytes())
    data |= {path.stem: np.load(path) for path in Path(folder).glob("*.npy")}
    work, results = getattr(importlib.import_module(module), function), []
    for _ in range(int(runs)):
        start = perf_counter()
        result = work(data) or {}
        results.append({"seconds": (perf_counter() - start) * result.get("scale", 1)} | result)
    print(
        "\n"
        + json.dumps({"megabytes": peak_megabytes()} | min(results, key=lambda result: result["seconds"]))
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
