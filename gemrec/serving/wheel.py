"""The running gemrec as a wheel, for a logged model to carry: no index has the package."""

import hashlib
from base64 import urlsafe_b64encode
from importlib.metadata import distribution
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

_PACKAGE = Path(__file__).parents[1]
_WHEEL = b"Wheel-Version: 1.0\nGenerator: gemrec\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheel(folder: Path) -> Path:
    """From the installed files, since a worker has neither the checkout nor a build backend."""
    installed = distribution("gemrec")
    name = f"gemrec-{installed.version}"
    files = {
        path.relative_to(_PACKAGE.parent).as_posix(): path.read_bytes()
        for path in sorted(_PACKAGE.rglob("*"))
        if path.is_file() and path.parent.name != "__pycache__"
    }
    for kept in ("METADATA", "entry_points.txt"):
        files[f"{name}.dist-info/{kept}"] = (installed.read_text(kept) or "").encode()
    files[f"{name}.dist-info/WHEEL"] = _WHEEL
    record = [f"{path},sha256={_digest(data)},{len(data)}\n" for path, data in files.items()]
    files[f"{name}.dist-info/RECORD"] = "".join([*record, f"{name}.dist-info/RECORD,,\n"]).encode()
    with ZipFile(wheel := folder / f"{name}-py3-none-any.whl", "w") as archive:
        for path, data in files.items():
            entry = ZipInfo(path)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, ZIP_DEFLATED)
    return wheel


def _digest(data: bytes) -> str:
    return urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
