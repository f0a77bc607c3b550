"""``python -m sc_mixtest`` is the ``sc-mixtest`` command."""

from sc_mixtest.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
