"""What `make install` does about torch, with stand-ins for pip and nvidia-smi."""

import subprocess

import pytest

from scripts import install_torch

MIRROR = "http://127.0.0.1:9/cpu"


@pytest.mark.parametrize(
    ("machine", "named"),
    [
        (("Linux", "x86_64", "", (3, 11)), ""),
        (("Linux", "aarch64", "", (3, 13)), ""),
        (("Darwin", "arm64", "14.0", (3, 11)), ""),
        (("Darwin", "arm64", "13.6", (3, 11)), "macOS 14"),
        (("Darwin", "x86_64", "15.1", (3, 11)), "Intel"),
        (("Windows", "AMD64", "", (3, 11)), "WSL 2"),
        (("Linux", "armv7l", "", (3, 11)), "armv7l"),
        (("Linux", "x86_64", "", (3, 9)), "Python 3.11"),
    ],
)
def test_a_machine_with_no_torch_is_told_why(machine, named):
    refusal = install_torch.refusal(*machine)
    assert (named in refusal, bool(refusal)) == (True, bool(named))


@pytest.mark.parametrize(
    ("card", "has_build", "tries", "said"),
    [
        (None, "own", 1, ""),
        (None, "mirror", 2, ""),
        (None, None, 2, "the default one comes"),
        (("580.65.06", "8.9"), "own", 0, ""),
        (("535.104.05", "8.9"), "own", 1, "driver 580"),
        (("580.65.06", "7.0"), "own", 1, "Turing"),
    ],
)
def test_cuda_comes_only_for_a_card_or_for_want_of_the_cpu_build(
    card, has_build, tries, said, monkeypatch, capsys
):
    tried = []

    def run(command, **_):
        if command[0] == "nvidia-smi":
            if not card:
                raise FileNotFoundError
            return subprocess.CompletedProcess(command, 0, card["compute" in command[1]] + "\n")
        assert any(word.startswith("torch==") and word.endswith("+cpu") for word in command)
        tried.append("mirror" if f"--index-url={MIRROR}" in command else "own")
        return subprocess.CompletedProcess(command, tried[-1] != has_build)

    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr(install_torch.platform, "system", lambda: "Linux")
    monkeypatch.setattr(install_torch.platform, "machine", lambda: "x86_64")
    monkeypatch.setenv("TORCH_INDEX", MIRROR)
    monkeypatch.delenv("TORCH", raising=False)
    install_torch.main()
    output = capsys.readouterr().out
    assert (len(tried), said in output, bool(output)) == (tries, True, bool(said))
