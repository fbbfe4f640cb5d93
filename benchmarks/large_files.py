"""Time `predictand trend` on files of several GB, start-up included, beside `cdo regres`.

python benchmarks/large_files.py FOLDER [STEPS]     needs 25 GB there for the usual 1000 steps

The files are written first, so they are read from the page cache if memory allows.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import netCDF4
import numpy as np

LATITUDES, LONGITUDES = 720, 1440
RUNS = 2


def write(path, steps, compressed):
    """Monthly red noise on a trend, with an eighth of it land, in a chunk for each time step."""
    rng, cells = np.random.default_rng(0), LATITUDES * LONGITUDES
    pool, noise = rng.standard_normal(3 * cells, "f4"), np.zeros(cells, "f4")
    months = np.datetime64("1700-01") + np.arange(steps)
    axes = {
        "time": ((months.astype("M8[D]") - months[0]).astype(int), "days since 1700-01-15"),
        "lat": (np.linspace(-89.875, 89.875, LATITUDES), "degrees_north"),
        "lon": (np.arange(LONGITUDES) / 4, "degrees_east"),
    }
    with netCDF4.Dataset(path, "w") as file:
        for name, (values, units) in axes.items():
            file.createDimension(name, None if name == "time" else len(values))
            file.createVariable(name, "f8", name)[:] = values
            file[name].units = units
        storage = {"chunksizes": (1, LATITUDES, LONGITUDES), "zlib": compressed, "complevel": 1}
        sst = file.createVariable("sst", "f4", list(axes), fill_value=1e20, **storage)
        for step in range(steps):
            noise = noise / 2 + pool[rng.integers(2 * cells) :][:cells]
            values = (np.round(noise * 64 + step / 16) / 64 + 288).reshape(LATITUDES, LONGITUDES)
            values[LATITUDES // 4 : LATITUDES // 2, : LONGITUDES // 2] = 1e20
            sst[step] = values


def measure(words):
    """The wall time and the CPU time in seconds, and the peak memory in GB."""
    start = time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert not status, words
    peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def commands(path, output):
    trend = [sys.executable, "-m", "predictand", "trend", path, "-o", output]
    yield "independent errors", [*trend, "--errors", "independent"]
    yield "default errors", trend
    if cdo := shutil.which("cdo"):
        yield "`cdo regres`", [cdo, "regres", path, output]


def main(folder, steps=1000):
    print("| File | Command | Wall | CPU | Peak memory | Each further GB |")
    print("|---|---|--:|--:|--:|--:|")
    shortest = {}
    for count, compressed in [(int(steps), False), (4 * int(steps), False), (int(steps), True)]:
        with tempfile.TemporaryDirectory(dir=folder) as own:
            path, size = Path(own, "sst.nc"), count * LATITUDES * LONGITUDES * 4 / 1e9
            write(path, count, compressed)
            # The first runs would otherwise share the machine with the writing of the file.
            os.sync()
            lines = dict(commands(path, Path(own, "trend.nc")))
            rounds = [[measure(words) for words in lines.values()] for _ in range(RUNS)]
            for name, *runs in zip(lines, *rounds, strict=True):
                wall, cpu, peak = min(runs)
                first_wall, first_size = shortest.setdefault(name, (wall, size))
                more = size - first_size
                further = f"{(wall - first_wall) / more:.2f} s" if more else ""
                file = f"{size:.1f} GB{', compressed' * compressed}"
                figures = f"{wall:.1f} s | {cpu:.1f} s | {peak:.2f} GB | {further}"
                print(f"| {file} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
