"""The entry point of the `analyzer` command."""

import gc

from releaseguard.import_path import isolate_import_path

_OBJECTS_PER_COLLECTION = 100_000


def main() -> None:
    isolate_import_path()
    # Most of a run is imports, which make many objects and little garbage.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    from releaseguard.cli import analyzer

    analyzer()


if __name__ == "__main__":
    main()
