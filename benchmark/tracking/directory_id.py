"""The ID that marks a results directory's runs in a shared MLflow store."""

import uuid
from pathlib import Path

from pydantic import BaseModel, ValidationError

from benchmark.storage.files import write_json

ID_FILE_NAME = ".benchmark-id"


class IdRecord(BaseModel):
    id: str
    path: str  # of the directory when the record was written


def get_directory_id(directory: Path) -> str:
    """Return a random ID that `directory` keeps when it is moved, and that a copy of it does not inherit."""
    record = _read_id_record(directory)
    is_copy = record and record.path != str(directory) and _read_id_record(Path(record.path)) == record
    directory_id = record.id if record and not is_copy else uuid.uuid4().hex
    write_json(directory / ID_FILE_NAME, {"id": directory_id, "path": str(directory)})
    return directory_id


def _read_id_record(directory: Path) -> IdRecord | None:
    try:
        return IdRecord.model_validate_json((directory / ID_FILE_NAME).read_bytes())
    except (OSError, ValidationError):
        return None
