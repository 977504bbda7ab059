"""Runs on the Hugging Face Hub, named as `hf://user/repo@revision`."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from exist_ensemble.errors import ExistError, Option, accessing, causes, first_line, listed
from exist_ensemble.files import atomic_write
from exist_ensemble.run.card import CARD_FILE
from exist_ensemble.run.held_out_labels import labels_path
from exist_ensemble.run.local_paths import without_local_paths
from exist_ensemble.run.manifest import FIRST_PASS_FILE, MANIFEST_FILE, Manifest, read_manifest
from exist_ensemble.run.member_files import FileRecord
from exist_ensemble.run.timing import TIMING_FILE

_SCHEME = re.compile(r"hf:[/\\]", re.IGNORECASE)  # a Path keeps only one of the two slashes
_NAME = re.compile(r"hf://?([\w.-]+/[\w.-]+)(?:@(\w[\w./-]*?))?/?", re.ASCII | re.IGNORECASE)
_COMMIT = re.compile(r"[0-9a-f]{40}")
_MAIN = "main"
_DATA = (".json", ".onnx", ".safetensors")  # none is a pickle or a program


@dataclass(frozen=True)
class HubRun:
    repo: str
    revision: str | None = None

    def __str__(self) -> str:
        return f"hf://{self.repo}" + (f"@{self.revision}" if self.revision else "")

    @classmethod
    def of(cls, name: str | Path) -> "HubRun":
        found = _NAME.fullmatch(name.as_posix() if isinstance(name, Path) else name)
        if not found or ".." in found[0]:
            raise ExistError(
                f"Expected hf://user/repo or hf://user/repo@revision, found {listed([str(name)])}."
            )
        return cls(*found.groups())


def is_on_hub(name: str | Path) -> bool:
    return bool(_SCHEME.match(str(name)))


def run_folder(name: str | Path) -> Path:
    """The folder of a run to read. One on the Hub is fetched into the Hub's cache."""
    return download(HubRun.of(name)) if is_on_hub(name) else Path(name).expanduser()


def new_run_folder(name: str | Path) -> Path:
    if is_on_hub(name):
        raise ExistError(
            f"A run is written to a folder, not to {name}. Name one, and send it afterwards with "
            "`exist-ensemble upload`."
        )
    return Path(name)


def download(run: HubRun) -> Path:
    """Only a run's own files, all from one commit, which names the folder."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    with _advising(run, "fetch"):
        fetch = partial(hf_hub_download, run.repo, revision=_commit(run))
        folder = Path(fetch(MANIFEST_FILE)).parent
        try:
            manifest = read_manifest(folder)
        except ExistError:
            _fetch_again(fetch, MANIFEST_FILE)
            manifest = read_manifest(folder)
        files = _files(run, manifest)
        absent = [name for name in files if not (folder / name).is_file()]
        for name in (CARD_FILE, *_records(manifest)) if absent else ():
            with suppress(RemoteEntryNotFoundError):
                fetch(name)
        for name in absent:  # last, so that a folder which has them all is whole
            fetch(name)
        for name in _damaged(folder, files):
            _fetch_again(fetch, name)
            if _damaged(folder, {name: files[name]}):
                raise ExistError(
                    f"{name} of {run} is not as it was written.",
                    "If the Hub could not be reached, connect, and it is fetched again. Otherwise "
                    "the run has to be uploaded again.",
                )
    _remember(run, folder)
    return folder


def upload(folder: Path, manifest: Manifest, run: HubRun, public: bool) -> HubRun:
    """In one commit, with its card and nothing else that lies in the folder."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

    if unfinished := manifest.in_state("training"):
        raise ExistError(f"{folder} is still training {listed(unfinished)}.", "Finish that first.")
    own, card = _files(folder, manifest), folder / CARD_FILE
    records, api = [name for name in _records(manifest) if (folder / name).is_file()], HfApi()
    with accessing(folder, "read"):
        for name in _damaged(folder, own):
            raise ExistError(
                f"{folder / name} is not as it was written.", "Copy it again, or train it anew."
            )
        shared, text = without_local_paths(manifest, card.read_bytes() if card.is_file() else None)
    files: dict[str, Path | bytes] = {name: folder / name for name in (*own, *records)}
    files |= {MANIFEST_FILE: f"{shared.model_dump_json(indent=2)}\n".encode(), CARD_FILE: text}
    with _advising(run, "upload to"):
        api.create_repo(run.repo, private=not public, exist_ok=True)
        if not (public or api.repo_info(run.repo).private):
            raise ExistError(
                f"hf://{run.repo} is public, so anyone could read the run, with any words of its "
                "training posts that its members keep.",
                "Name a new or a private repository.",
                Option("publish the run", "public"),
            )
        if run.revision:
            api.create_branch(run.repo, branch=run.revision, exist_ok=True)
        stale = [  # an earlier run's, which would be taken for this one's
            CommitOperationDelete(name)
            for name in _records(manifest)
            if name not in records and api.file_exists(run.repo, name, revision=run.revision)
        ]
        commit = api.create_commit(
            run.repo,
            [*stale, *(CommitOperationAdd(name, content) for name, content in files.items())],
            commit_message="Upload an exist-ensemble run",
            revision=run.revision,
        )
    return replace(run, revision=commit.oid)


def _commit(run: HubRun) -> str:
    """Where the revision points, or else where it did when it was last fetched whole.

    A download by a branch's name would move the cache's branch before the other files arrive.
    """
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

    if run.revision and _COMMIT.fullmatch(run.revision):
        return run.revision
    cached = try_to_load_from_cache(run.repo, MANIFEST_FILE, revision=run.revision)
    url = hf_hub_url(run.repo, MANIFEST_FILE, revision=run.revision)
    try:
        found = get_hf_file_metadata(url, retry_on_errors=not cached).commit_hash
    except Exception as error:
        is_gone = isinstance(error, errors.RevisionNotFoundError | errors.RemoteEntryNotFoundError)
        if is_gone or not isinstance(cached, str):
            raise
        found = Path(cached).parent.name
    return found or run.revision or _MAIN


def _remember(run: HubRun, folder: Path) -> None:
    """Point the cache's branch or tag at a snapshot, as the Hub's guide to the cache lays out."""
    if (revision := run.revision or _MAIN) != folder.name:
        ref = folder.parents[1] / "refs" / revision
        with suppress(OSError, ExistError):  # a cache that is read-only
            if not ref.is_file() or ref.read_text() != folder.name:
                with atomic_write(ref, beside=folder.parents[1]) as draft:
                    draft.write_text(folder.name)


def _fetch_again(fetch: Callable[..., object], name: str) -> None:
    with suppress(Exception):  # the caller checks the file, and says what is wrong with it
        fetch(name, force_download=True)


def _damaged(folder: Path, files: Mapping[str, FileRecord | None]) -> list[str]:
    return [name for name, own in files.items() if own and own != FileRecord.of(folder / name)]


def _files(run: object, manifest: Manifest) -> dict[str, FileRecord | None]:
    files = {f"{e.path}/{name}": own for e in manifest.members for name, own in e.files.items()}
    if others := [name for name in files if not name.endswith(_DATA)]:
        raise ExistError(
            f"{run} lists {listed(others, most=3)}, but a run on the Hub may hold only "
            f"{listed(_DATA)} files."
        )
    return files | ({FIRST_PASS_FILE: manifest.first_pass.file} if manifest.first_pass else {})


def _records(manifest: Manifest) -> list[str]:
    """What `compare` reads. A run is whole without them."""
    tasks = manifest.in_state("trained")
    return [TIMING_FILE, *(labels_path(Path(), task).as_posix() for task in tasks)]


@contextmanager
def _advising(run: HubRun, verb: str) -> Iterator[None]:
    try:
        yield
    except ExistError:
        raise
    except Exception as error:  # the Hub, its HTTP client and Xet share no base class
        raise ExistError(f"Cannot {verb} {run}. {_advice(error)}") from error


def _advice(error: Exception) -> str:
    from huggingface_hub import errors

    chain = list(causes(error))
    statuses = {e.response.status_code for e in chain if isinstance(e, errors.HfHubHTTPError)}
    if isinstance(error, errors.GatedRepoError):
        return "It is gated. Accept its terms on its page, and `hf auth login`."
    if isinstance(error, errors.RevisionNotFoundError):
        return "It has no such branch, tag or commit."
    if isinstance(error, errors.RemoteEntryNotFoundError):
        name = error.response.url.path.rpartition("/")[2]
        return f"It is not a whole run: it has no {name}. Send one with `exist-ensemble upload`."
    if isinstance(error, errors.RepositoryNotFoundError) or statuses & {401, 403}:
        return "It does not exist, or you lack the right. Check its name, and `hf auth login`."
    if 429 in statuses:
        return "The Hub is limiting your requests. Wait a few minutes, or `hf auth login` for more."
    if isinstance(error, errors.HFValidationError) or min(statuses, default=500) < 500:
        return " ".join(str(error).split())
    is_unreached = isinstance(error, errors.LocalEntryNotFoundError | errors.OfflineModeIsEnabled)
    if is_unreached or statuses or any(type(e).__module__.startswith("httpx") for e in chain):
        return "The Hub cannot be reached. Connect, with HF_HUB_OFFLINE unset."
    return first_line(error)
