"""Before the rest is installed: refuse a machine with no torch, and spare a laptop from CUDA.

Run it with the Python of the environment. `TORCH=cpu` or `TORCH=cuda` overrules what it finds, and
`TORCH_INDEX` names a mirror of PyTorch's index of CPU builds.
"""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

CONSTRAINTS = Path(__file__).parents[1] / "constraints.txt"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
OLDEST_DRIVER, OLDEST_CARD = 580, 7.5  # for the default index's build, which is for CUDA 13


def refusal(system: str, machine: str, macos: str, python: tuple) -> str:
    if python < (3, 11):
        return (
            "gemrec needs Python 3.11 or later. Remove .venv, and name one: make install PYTHON=…"
        )
    if system == "Darwin" and machine != "arm64":
        return "torch has no build for Intel Macs, or for an Intel Python on Apple silicon."
    if system == "Darwin" and int(macos.partition(".")[0]) < 14:
        return "torch needs macOS 14 or later."
    if system not in ("Darwin", "Linux"):
        return "gemrec runs on Linux and macOS. On Windows, install it inside WSL 2."
    if system == "Linux" and machine not in ("x86_64", "aarch64"):
        return f"torch has no build for {machine}. gemrec needs x86-64 or 64-bit Arm."
    return ""


def gpus() -> list:
    """Each NVIDIA card's driver and compute capability. Old drivers cannot tell the second."""
    found = []
    for field in ("driver_version", "compute_cap"):
        command = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"]
        try:
            found.append(subprocess.run(command, capture_output=True, text=True).stdout)
        except OSError:
            return []
    drivers, cards = (re.findall(r"^\d+\.\d+", text, re.M) for text in found)
    return [(float(d), float(c)) for d, c in zip(drivers, cards or ["99"] * len(drivers))]  # noqa: B905


def wants_cuda() -> bool:
    if choice := os.environ.get("TORCH"):
        if choice not in ("cpu", "cuda"):
            sys.exit(f"TORCH must be cpu or cuda, not {choice}.")
        return choice == "cuda"
    cards = gpus()
    if cards and not any(d >= OLDEST_DRIVER and card >= OLDEST_CARD for d, card in cards):
        print(
            f"This GPU cannot be used: torch needs NVIDIA driver {OLDEST_DRIVER} or later, and a "
            "Turing card (T4) or newer. gemrec will run on the CPU."
        )
        return False
    return bool(cards)


def install_cpu_build() -> bool:
    """From pip's own indexes if they have it, or else from PyTorch's."""
    pin = next(line for line in CONSTRAINTS.read_text().split() if line.startswith("torch=="))
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", f"{pin}+cpu"]
    index = os.environ.get("TORCH_INDEX") or CPU_INDEX
    return any(
        subprocess.run([*pip, *options], capture_output=True).returncode == 0
        for options in ([], [f"--index-url={index}", "--retries=1", "--timeout=15"])
    )


def main() -> None:
    system = platform.system()
    if problem := refusal(system, platform.machine(), platform.mac_ver()[0], sys.version_info[:2]):
        sys.exit(problem)
    if system == "Linux" and not wants_cuda() and not install_cpu_build():
        print("No index has torch's CPU build, so the default one comes, with some GB of CUDA.")


if __name__ == "__main__":
    main()
