"""Files from the Hugging Face Hub. Once one is cached, the network is not asked again."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from fac.core.errors import FacError


class HubFile(NamedTuple):
    repository: str  # OWNER/NAME, or OWNER/NAME@REVISION as timm writes it
    filename: str


def sort_cached_first(files: Iterable[HubFile]) -> list[HubFile]:
    """Order alternative files so that those in the cache are tried first."""
    return sorted(files, key=lambda file: cached_path(file) is None)


def download(file: HubFile) -> Path:
    """Return the file's local path, downloading it unless it is cached."""
    if cached := cached_path(file):
        return cached
    repository, _, revision = file.repository.partition("@")
    # The hub logs each retry, and advice about tokens, where one clear line is wanted.
    log = logging.getLogger("huggingface_hub")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        return Path(hf_hub_download(repository, file.filename, revision=revision or None))
    except Exception as error:  # the hub passes on whatever its HTTP library raises
        raise FacError(
            f"could not download {file.filename} from huggingface.co/{repository} ({type(error).__name__}); "
            "check the connection, or fetch that file on another machine and pass --weights PATH"
        ) from error
    finally:
        log.setLevel(level)


def cached_path(file: HubFile) -> Path | None:
    repository, _, revision = file.repository.partition("@")
    try:
        found = try_to_load_from_cache(repository, file.filename, revision=revision or None)
    except ValueError:  # no repository can have that name, as downloading will say
        return None
    return Path(found) if isinstance(found, str) else None
