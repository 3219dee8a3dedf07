"""Finding shipped files and git checkouts, making private folders, and replacing a file safely."""

import os
from contextlib import suppress
from pathlib import Path


def shipped(name: str) -> Path:
    """A file from the repository's root: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    in_checkout = (package.parent / "pyproject.toml").exists()
    return (package.parent if in_checkout else package / "shipped") / name


def git_root(folder: str) -> str | None:
    """The top of the git checkout that holds this folder."""
    folder = str(Path(folder))
    while not os.path.exists(os.path.join(folder, ".git")):
        if (parent := os.path.dirname(folder) or ".") == folder:
            return None
        folder = parent
    return folder


def main_checkout(root: str) -> str:
    """The checkout that this one is a worktree of, or else this one itself."""
    try:
        link = os.fsdecode(Path(root, ".git").read_bytes()).removeprefix("gitdir:").strip()
        common = os.fsdecode(Path(root, link, "commondir").read_bytes()).strip()
    except (OSError, ValueError):
        return root
    repository = os.path.realpath(os.path.join(root, link, common))
    return repository.removesuffix(".bare").removesuffix(".git").rstrip("/")


def worktrees_folder(root: str) -> str:
    """The folder in which `new` makes the worktrees of this checkout's repository."""
    return f"{main_checkout(root)}.worktrees"


def make_folder(folder: Path) -> None:
    """Make a folder and its missing parents, all private.

    `mkdir(parents=True)` would leave the mode of the parents to the umask.
    """
    if not folder.parent.exists():
        make_folder(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)


def replace_file(path: Path, content: bytes, mode: int = 0o600, synced: bool = False) -> None:
    """Write a file so that a reader, or a crash, sees all of the old or all of the new.

    `synced` also waits for the disk, so that the content outlasts a power cut.
    """
    make_folder(path.parent)
    # A Path would intern each random name, and Python 3.12 never frees those.
    draft = os.path.join(path.parent, f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
            if synced:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        # The error of a full disk names no file.
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
