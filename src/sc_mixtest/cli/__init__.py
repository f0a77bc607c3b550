"""The ``sc-mixtest`` command. Heavy imports wait until a command runs, so that ``--help`` is instant."""

import io
import sys
import traceback
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click

from sc_mixtest import MixtestError, MixtestWarning
from sc_mixtest._messages import spelled_as
from sc_mixtest.cli._options import command, spellings
from sc_mixtest.cli._signals import stoppable

_MISTAKE, _OUR_FAULT, _STOPPED = 1, 70, 130


def main(args: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status. A user's mistake gets one line, and ours a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Redirected on Windows, it cannot encode a name such as IFNγ.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with stoppable(), spelled_as(spellings()), warnings.catch_warnings():
            _show_warnings_as_notes()
            command.main(args, prog_name="sc-mixtest", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.Abort:
        return _end("Stopped.", _STOPPED)
    except click.ClickException as error:
        return _end(f"Error: {error.format_message()}", error.exit_code)
    except (MixtestError, OSError) as error:
        return _end(f"Error: {error}", _MISTAKE)
    except MemoryError:
        return _end("Error: The computer ran out of memory. Use fewer cells, or a larger computer.", _MISTAKE)
    except Exception:  # noqa: BLE001
        traceback.print_exc()
        return _end("This is a fault in sc-mixtest, and not in your data. Please report the lines above.", _OUR_FAULT)
    return 0


def _end(message: str, status: int) -> int:
    with suppress(OSError):  # The terminal may have been closed.
        click.echo(" ".join(message.split()), err=True)
    return status


def _show_warnings_as_notes() -> None:
    shown = set()

    def show(message: Any, *_: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            click.echo(f"Note: {message}")

    warnings.simplefilter("ignore")  # Other libraries' warnings are for programmers.
    warnings.simplefilter("always", MixtestWarning)
    warnings.showwarning = show  # type: ignore[assignment]
