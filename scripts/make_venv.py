"""Build the Makefile's environments. It needs nothing but Python.

python scripts/make_venv.py DIR           around this Python's own torch, or else from the lock file
python scripts/make_venv.py DIR --dev     the same, with the tools for the tests
python scripts/make_venv.py DIR --floors  the oldest releases that pyproject.toml allows
"""

import re
import subprocess
import sys
import venv
from importlib import metadata, util
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main(folder: Path, *options: str) -> None:
    inherited = "--floors" not in options and own_torch(folder)
    source = f"around your torch {inherited}" if inherited else "from requirements.lock"
    source = "with the oldest libraries" if "--floors" in options else source
    sys.stderr.write(f"Setting up {folder} {source}. This takes a few minutes, once.\n")
    # Colab's Python cannot give an environment a pip of its own.
    venv.create(folder, symlinks=True, with_pip=not (inherited and util.find_spec("pip")))
    [libraries] = folder.glob(f"lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-*")
    python, paths = str(folder / "bin/python"), libraries / "inherited.pth"
    install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if inherited:
        # pip adds what is lacking or too old here, and changes nothing in those folders.
        paths.write_text("".join(f"{path}\n" for path in outside(folder)))
        package = f"{ROOT}[dev]" if "--dev" in options else str(ROOT)
        subprocess.run([*install, "--editable", package, f"torch=={inherited}"], check=True)
    elif "--floors" in options:
        subprocess.run([*install, "--editable", f"{ROOT}[dev]", *floors().values()], check=True)
    else:
        paths.unlink(missing_ok=True)
        lock = str(ROOT / "requirements.lock")
        subprocess.run([*install, "--no-compile", "--requirement", lock], check=True)
        # pip would use one core. Some libraries ship files that do not parse and are never used.
        subprocess.run([python, "-Wignore", "-m", "compileall", "-qq", "-j0", str(libraries)])
        as_locked = ["--no-deps", "--no-build-isolation", "--editable", str(ROOT)]
        subprocess.run([*install, *as_locked], check=True)


def own_torch(folder: Path) -> str:
    """The version that this Python has outside `folder`, if the package can use it."""
    found = next(iter(metadata.distributions(name="torch", path=outside(folder))), None)
    is_usable = found and _release(found.version) >= _release(floors()["torch"])
    return found.version if is_usable else ""


def outside(folder: Path) -> list:
    inside = folder.resolve()
    paths = (Path(path).resolve() for path in sys.path if path and Path(path).is_dir())
    return [str(p) for p in paths if inside not in p.parents and any(p.glob("*.dist-info"))]


def floors() -> dict:
    """By library, a requirement for the lowest release in its range. The tools have none."""
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [own for name, own in project["optional-dependencies"].items() if name != "dev"]
    ranges = [*project["dependencies"], *(each for own in extras for each in own)]
    pins = (re.sub(r">=([\d.]+)[^;]*", r"==\1", each) for each in ranges)
    return {pin.partition("==")[0]: pin for pin in pins}


def _release(version: str) -> list:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Python 3.11 or newer is needed: give it as PYTHON=path.")
    main(Path(sys.argv[1]), *sys.argv[2:])
