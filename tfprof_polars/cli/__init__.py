"""The `tfprof` command. Each file here declares one `command`, and imports heavy libraries only once that runs."""

import atexit
import errno
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import click

from tfprof_polars.cli.common import Exit
from tfprof_polars.errors import TfprofError
from tfprof_polars.model.discovery import discover
from tfprof_polars.present.messages import complain


def _print_version(context: click.Context, _: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        from tfprof_polars.formats.wire import IS_COMPILED

        decoder = "compiled" if IS_COMPILED else "protobuf fallback"
        click.echo(f"tfprof {version('tfprof-polars')} ({decoder} decoder)")
        context.exit()


def _stop_writing() -> int:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again on leaving.
    return Exit.PIPE_CLOSED


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # Click would exit with the code for failure.
            return _stop_writing()


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_version,
    help="Show the version and the decoder in use.",
)
def tfprof() -> None:
    """Analyse the profiles of TensorFlow, JAX, XLA and PyTorch programs.

    A SOURCE is a profile file, a folder (searched recursively), a glob, a .zip or .tar of a folder, a URL such as
    gs://bucket/logs, or an export.

    \b
    Exit codes: 0 done, 1 failed, 2 wrong usage, 3 regression, 4 done in part.
    Example: tfprof summary logs/
    """


for _command in discover(__name__, "command"):
    tfprof.add_command(_command)


def run(arguments: Sequence[str] | None = None) -> int:
    """The one place where errors become exit codes."""
    try:
        code = tfprof.main(arguments, "tfprof", standalone_mode=False)
        sys.stdout.flush()
        return int(code or Exit.DONE)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        return Exit.INTERRUPTED
    except RuntimeError as error:
        if str(error) != "Query interrupted":  # What DuckDB makes of Ctrl-C.
            raise
        return Exit.INTERRUPTED
    except BrokenPipeError:
        return _stop_writing()
    except TfprofError as error:
        complain(str(error))
    except OSError as error:
        if error.errno == errno.EBADF and not error.filename:
            _stop_writing()
            complain("cannot write to the standard output, since it is closed")
        else:
            complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        complain("out of memory; export the profiles and query the export, which need not fit")
    return Exit.FAILED


def _replace_closed_streams() -> None:
    """Else the next file that is opened would get a stream's number, and whatever is printed to it."""
    for name, mode, flags in (("stdin", "r", os.O_RDONLY), ("stdout", "w", os.O_RDONLY), ("stderr", "w", os.O_WRONLY)):
        if getattr(sys, name) is None:  # Results must not vanish unnoticed, so writing them still fails.
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), mode))


def main() -> None:
    _replace_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # The gains are shares of a small profile's summary.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # 7%. Its threads spin as NumPy loads, and we never use them.
    gc.set_threshold(1_000_000)  # 5%. Importing makes many objects, and profiles form no cycles.
    codes: list[int] = []
    atexit.register(_leave_at_once, codes)  # 17%. It is our first handler, so it runs last.
    codes.append(run())
    sys.exit(codes[0])


def _leave_at_once(codes: Sequence[int]) -> None:
    """Python would go on to search all objects for cycles, and to take every module apart."""
    if codes:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(codes[0])
