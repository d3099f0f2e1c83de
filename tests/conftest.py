import pytest

from support.archive import Archive
from support.chambers import chamberctl


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    return Archive.make(tmp_path_factory.mktemp("archive"))


@pytest.fixture(scope="session")
def ingested(archive, tmp_path_factory):
    """The archive, ingested in time order by one process. Copy it before changing it."""
    folder = archive.chamber(tmp_path_factory.mktemp("ingested") / "chamber")
    chamberctl("-C", folder, "ingest", "--workers", 1, *archive.photos)
    return folder
