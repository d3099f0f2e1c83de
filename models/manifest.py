"""A model is a folder: manifest.json, the files it lists with their checksums, and a model card."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from chamberctl.models.errors import ChamberError

MANIFEST = "manifest.json"
CARD = "README.md"
SHIPPED = Path(__file__).parent / "weights"

FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]
"""A plain name, so that a manifest cannot point outside its folder."""


def file_checksums(folder: Path, names: Iterable[str]) -> dict[str, str]:
    return {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in names}


class Manifest(BaseModel):
    """Subclass it for a kind of model that needs more fields."""

    model_config = ConfigDict(frozen=True, extra="ignore")

    kind: str
    """`segment`, `leaves` or `accession`."""
    files: dict[FileName, str]
    """SHA-256 by file name."""

    @property
    def checksum(self) -> str:
        """Stands for the files and every setting."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The folder's manifest, once every file has been checked against it."""
        try:
            manifest = cls.model_validate_json((folder / MANIFEST).read_bytes())
            found = file_checksums(folder, manifest.files)
        except (FileNotFoundError, NotADirectoryError) as error:
            raise ChamberError(
                f"{error.filename} is missing. Give the whole folder that chambertrain wrote."
            ) from error
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"])) or "file"
            raise ChamberError(
                f"{folder / MANIFEST} is not valid ({where}: {fault['msg']}). Copy or train the model again."
            ) from error
        for name, checksum in found.items():
            if checksum != manifest.files[name]:
                raise ChamberError(
                    f"{folder / name} does not match its checksum. Copy or train the model again."
                )
        return manifest

    def write(self, folder: Path) -> None:
        (folder / MANIFEST).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
