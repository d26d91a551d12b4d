"""The entry point of the `analyzer` command."""

from releaseguard.import_path import isolate_import_path


def main() -> None:
    isolate_import_path()
    from releaseguard.cli import analyzer

    analyzer()


if __name__ == "__main__":
    main()
