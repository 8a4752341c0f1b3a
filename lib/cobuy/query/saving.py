"""Files that a user asked for by name."""

from cobuy.errors import CobuyError
from cobuy.store.location import Location


def save(file: Location, content: bytes) -> None:
    try:
        if file.exists() and not file.info().is_file:
            raise CobuyError(f"{file} is a folder or a device. Name a file with --file.")
        with file.create() as stream:
            stream.write(content)
    except OSError as error:
        raise CobuyError(f"Cannot write {file}: {error}. Name another place with --file.") from error
