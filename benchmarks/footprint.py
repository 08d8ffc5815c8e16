"""What kconsole costs to run: start-up, the smoke preset, the memory of a 512 MiB fill, and Ctrl-C."""

import signal
import statistics
import subprocess
import sys
import time

import psutil

KCONSOLE = [sys.executable, "-m", "kconsole"]
LARGE_FILL = ["--headless", "--preset", "all", "--op", "ConstantOfShape", "-k", "fill-f32-128m"]


def seconds(*args: str) -> float:
    start = time.perf_counter()
    subprocess.run([*KCONSOLE, *args], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def peak_bytes(*args: str) -> int:
    """The most resident memory that the command and its children held at once, sampled every 5 ms."""
    process, peak = psutil.Popen([*KCONSOLE, *args], stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        try:
            peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children(recursive=True))))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.005)
    if process.returncode:
        sys.exit(f"kconsole {' '.join(args)} exited {process.returncode}")
    return peak


def interrupt_seconds(*args: str) -> float:
    """From Ctrl-C, two seconds after the device opened, to the exit."""
    with subprocess.Popen([*KCONSOLE, *args], stdout=subprocess.PIPE) as process:
        assert process.stdout
        process.stdout.readline()
        time.sleep(2)
        start = time.perf_counter()
        process.send_signal(signal.SIGINT)
        process.communicate()
    if process.returncode != 130:
        sys.exit(f"the interrupted run exited {process.returncode}")
    return time.perf_counter() - start


if __name__ == "__main__":
    subprocess.run([*KCONSOLE, "adapters"], check=True)
    print(f"--help: {statistics.median(seconds('--help') for _ in range(9)):.2f} s")
    print(f"smoke preset: {seconds('--headless', '--preset', 'smoke'):.1f} s")
    print(f"512 MiB fill: {peak_bytes(*LARGE_FILL) / 2**30:.2f} GiB in all processes")
    print(f"Ctrl-C: {interrupt_seconds('--headless', '--preset', 'model', '--op', 'MatMul'):.2f} s")
