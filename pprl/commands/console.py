"""What all four programs share: how they print, show progress and fail, and their common options."""

import atexit
import gc
import inspect
import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from pprl.core.diagnostics import explain_error
from pprl.core.errors import BusyError, InputError, NotReadyError, PprlError, UnreachableError
from pprl.core.extras import naming_missing
from pprl.core.machine.memory import fit_address_space, is_lack_of_memory
from pprl.core.machine.termination import obeying_sigterm
from pprl.core.progress import Progress
from pprl.core.wording import keeping_counts

HERE = Path()
"""The default of `Folder`."""

Folder = Annotated[
    Path, typer.Option(envvar="PPRL_FOLDER", help="This party's own folder, which holds its private keys.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", envvar="PPRL_SCHEDULER", help="Spread the search over this Dask cluster."),
]
SchedulerTls = Annotated[
    Path | None,
    typer.Option(envvar="PPRL_SCHEDULER_TLS", help="A folder with ca.pem, cert.pem and key.pem, for tls://."),
]
Memory = Annotated[
    float | None, typer.Option(metavar="GIB", min=0, help="Refuse a job that needs more memory than this.")
]
Port = Annotated[
    int, typer.Option(min=0, max=65535, help="The port of the pages, on this machine only. 0 takes a free one.")
]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]
Browse = Annotated[bool, typer.Option("--browser/--no-browser", help="Open the page in your browser.")]

_AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON. The usual text goes to standard error.")]
_JsonKey = Annotated[str | None, typer.Option("--get", metavar="NAME", help="Print only this member of the JSON.")]
_JSON_VERSION = 1
"""The version of what `--json` prints.

Members may be added. One that goes, or changes its meaning, takes a new version. docs/json.md lists them.
"""
_json_facts: ContextVar[dict[str, object]] = ContextVar("json_facts")

_EXIT_FAULT = 1
_EXIT_BAD_INPUT = 2
_EXIT_NOT_READY = 3

# Importing the libraries makes many objects and little garbage, so the collector may run seldom.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000
# Our threads hold the GIL only for moments between compiled calls, and must not queue for it.
_THREAD_SWITCH_SECONDS = 1e-4
# Rich stops a task's clock when it reaches its total. One task shows every stage, so it must never get there.
_UNREACHABLE_TOTAL = 1.001


def application(summary: str) -> typer.Typer:
    app = typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    @app.callback()
    def common_options(
        version: Annotated[
            bool, typer.Option("--version", callback=_show_version, help="Print the release and stop.")
        ] = False,
    ) -> None:
        """Typer takes the options that come before a command from this function's arguments."""
        fit_address_space()

    return app


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version  # here, since it would slow the start of every command

        say(f"pprl-suite {version('pprl-suite')}")
        raise typer.Exit


def say(text: str) -> None:
    print(text, flush=True)


def warn(text: str) -> None:
    print(f"Note: {text}", file=sys.stderr, flush=True)


def confirm(consequence: str, *, yes: bool) -> None:
    """Go on only if the user agrees, in the terminal or by `--yes`."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise InputError(f"{consequence} Add --yes to do that.")
    if not typer.confirm(f"{consequence} Go on?", err=True):
        raise InputError("Nothing was changed.")


def add_json(**facts: object) -> None:
    """Add members to what `--json` prints. Documents, dataclasses, paths and dates may be given as they are."""
    _json_facts.get({}).update(facts)


def offers_json(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--json` and `--get`, which print what it passed to `add_json` and nothing else."""

    @wraps(command)
    def with_json(*, as_json: bool = False, json_key: str | None = None, **arguments: Any) -> None:
        if not as_json and json_key is None:
            command(**arguments)
            return
        counts: dict[str, Any] = {}
        facts: dict[str, object] = {"version": _JSON_VERSION, "counts": counts}
        collecting = _json_facts.set(facts)
        try:
            with redirect_stdout(sys.stderr), keeping_counts(counts):
                command(**arguments)
        except (PprlError, OSError, MemoryError) as error:
            if json_key is None:
                _print_json(facts | {"error": explain_error(error)})
            raise
        finally:
            _json_facts.reset(collecting)
        _print_json(facts, json_key)

    # Typer learns a command's options from its signature and annotations.
    signature = inspect.signature(command)
    parameters = [
        *signature.parameters.values(),
        inspect.Parameter("as_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_AsJson),
        inspect.Parameter("json_key", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_JsonKey),
    ]
    with_json.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_json.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_json


def _print_json(facts: dict[str, object], key: str | None = None) -> None:
    """Print all the facts, or one of them.

    Text that stands alone has no quotes, so that a script can use it as it is.
    """
    from pydantic_core import to_jsonable_python

    if key is not None and key not in facts:
        raise InputError(f"The command was carried out, but reports no '{key}'. It has: {', '.join(facts)}.")
    value = to_jsonable_python(facts if key is None else facts[key], bytes_mode="hex", inf_nan_mode="null")
    say(value if isinstance(value, str) else json.dumps(value, indent=1))


def run(app: Callable[[], object], extra: str | None = None) -> None:
    """Run a program, and turn any error into one message and an exit status. Its commands may need an `extra`."""
    _prepare_process()
    try:
        with obeying_sigterm(), naming_missing(extra):
            app()
    except Exception as error:
        print(f"Error: {explain_error(error)}", file=sys.stderr)
        sys.exit(_exit_status(error))


def _prepare_process() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As standard error does already. Windows gives a pipe or a file an encoding that lacks most letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # the collection at exit would take longer than many commands do
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)


def _exit_status(error: Exception) -> int:
    if isinstance(error, NotReadyError | UnreachableError | BusyError):
        return _EXIT_NOT_READY
    if isinstance(error, PprlError | OSError) or is_lack_of_memory(error):
        return _EXIT_BAD_INPUT
    return _EXIT_FAULT


def refuse_overwrite(inputs: list[Path | None], *outputs: Path | None) -> None:
    """Refuse, before any work, to write over an input, another output or a folder."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if path.resolve() in taken:
            raise InputError(f"Writing {path} would replace another file of this command. Choose another name.")
        taken.add(path.resolve())


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Give a `Progress` that draws a bar for the present stage, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield Progress()
        return
    import rich.console
    import rich.progress

    bar = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeElapsedColumn(),
        console=rich.console.Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    task = bar.add_task("", total=_UNREACHABLE_TOTAL)

    def show(stage: str, done: float) -> None:
        bar.start()  # not before the first stage, or it would draw over the prompt for a passphrase
        bar.update(task, description=stage, completed=done)

    try:
        yield Progress(show)
    finally:
        bar.stop()
