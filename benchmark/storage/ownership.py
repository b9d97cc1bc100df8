"""Write files with ordinary names into a directory that can also hold the user's files.

A hidden manifest in the directory lists the SHA-256 of each file that the package wrote. Only a file that still has a
listed hash is ever replaced or deleted.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from benchmark.core.exceptions import InputError
from benchmark.storage.files import write_atomically, write_json

MANIFEST_NAME, LOCK_NAME = ".benchmark-manifest", ".benchmark-manifest.lock"

type Manifest = dict[str, list[str]]  # relative path -> hashes; two while a file is being replaced
type Content = bytes | Callable[[Path], object]  # the bytes, or a function that writes them to a path


@dataclass(frozen=True)
class OutputDirectory:
    """A directory in which the package replaces or deletes only the files that it wrote.

    Attributes:
        path: The directory.
        find_unlisted: For a directory without a manifest, returns the relative paths that the package provably wrote.
    """

    path: Path
    find_unlisted: Callable[[Path], Iterable[str]] = lambda path: ()

    def require_replaceable(self, names: Iterable[str]) -> None:
        """Raise InputError if any of these relative paths holds a file that is not the package's."""
        manifest = self._read_manifest()
        for name in names:
            if (self.path / name).exists(follow_symlinks=False) and not self._is_owned(name, manifest):
                raise InputError(
                    f"{self.path / name} was not written by benchmark, or was edited since, so it is not replaced; "
                    "move it, or choose another output directory"
                )

    def write_files(self, contents: Mapping[str, Content], delete_others: bool = True) -> None:
        """Write `contents` by relative path, in order. `delete_others` then deletes the package's other files.

        Each hash enters the manifest before its file appears, so an interrupted call leaves no unlisted file.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / LOCK_NAME):
            self.require_replaceable(name for name in contents if not _has_content(self.path / name, contents[name]))
            manifest, written = self._read_manifest(), dict[str, list[str]]()

            def record_hashes(hashes: dict[str, str]) -> None:
                for name, file_hash in hashes.items():
                    manifest[name], written[name] = [*manifest.get(name, []), file_hash], [file_hash]
                write_json(self.path / MANIFEST_NAME, manifest)

            record_hashes(
                {name: hashlib.sha256(data).hexdigest() for name, data in contents.items() if not callable(data)}
            )
            for name, content in contents.items():
                with write_atomically(self.path / name) as temporary_path:
                    if callable(content):
                        content(temporary_path)
                        record_hashes({name: _hash_file(temporary_path)})
                    else:
                        temporary_path.write_bytes(content)
            for name in manifest.keys() - written.keys() if delete_others else ():
                if self._is_owned(name, manifest):
                    (self.path / name).unlink()
                del manifest[name]
            write_json(self.path / MANIFEST_NAME, manifest | written)

    def _is_owned(self, name: str, manifest: Manifest) -> bool:
        """The manifest is untrusted input, so a path that resolves outside the directory is never owned."""
        path = self.path / name
        is_inside = path.resolve().is_relative_to(self.path.resolve())
        return is_inside and path.is_file() and _hash_file(path) in manifest.get(name, [])

    def _read_manifest(self) -> Manifest:
        try:
            return TypeAdapter(Manifest).validate_json((self.path / MANIFEST_NAME).read_bytes())
        except (FileNotFoundError, ValidationError):
            paths = {name: self.path / name for name in self.find_unlisted(self.path)}
            return {name: [_hash_file(path)] for name, path in paths.items() if path.is_file()}


def _has_content(path: Path, content: Content) -> bool:
    return isinstance(content, bytes) and path.is_file() and path.read_bytes() == content


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
