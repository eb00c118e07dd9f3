"""Starts and resumes runs from Python, where a model may be a name or a function."""

import asyncio
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from inspect import Parameter, signature
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar

from msgspec.structs import replace

from fire_tui.api.result import AnyPath, Result, open_run
from fire_tui.core.errors import FireError, InputError, RejectedError, StoreError, with_keywords
from fire_tui.core.options import as_list
from fire_tui.core.plan import Plan
from fire_tui.core.types import Progress
from fire_tui.engine.run import Run
from fire_tui.report.progress import preparation_progress, show_progress
from fire_tui.report.stream import in_background
from fire_tui.runner.options import KEYWORDS, RunOptions, from_keywords, options_of
from fire_tui.runner.resume import resume_run
from fire_tui.runner.start import start_run
from fire_tui.runner.work import work
from fire_tui.store.writer import RunWriter

Opener = Callable[[RunOptions, Progress], tuple[RunWriter, Plan, bool]]
Function = TypeVar("Function", bound=Callable[..., Any])
Suites = AnyPath | Sequence[AnyPath]
Names = str | Sequence[str]
Model = str | Callable[..., Any]
Models = Model | Sequence[Model] | Mapping[str, Model]

# Windows delivers Ctrl-C only between waits.
_WAIT_SECONDS = 0.2


def _keywords_of(command: str) -> Callable[[Function], Function]:
    """Spells out `**options` for help() and for completion in notebooks."""

    def decorate(function: Function) -> Function:
        whole = signature(function)
        *named, _ = whole.parameters.values()
        function.__doc__ = f"{function.__doc__}\n"
        for option in options_of(command).values():
            function.__doc__ += f"\n{option.key}: {with_keywords(option.help, KEYWORDS)}"
            if option.key not in whole.parameters:
                kind = Names if option.many else AnyPath if option.kind is Path else option.kind
                named.append(
                    Parameter(option.key, Parameter.KEYWORD_ONLY, default=None, annotation=kind | None)
                )
        function.__signature__ = whole.replace(parameters=named)  # type: ignore[attr-defined]
        return function

    return decorate


@_keywords_of("run")
def evaluate(
    suites: Suites, model: Models | None = None, *, progress: bool = False, **options: Any
) -> Result:
    """`fire-tui run`. On Ctrl-C it saves the replies in flight, then raises KeyboardInterrupt."""
    return _starting(suites, {"model": model, **options}, progress).result()


@_keywords_of("run")
async def evaluate_async(
    suites: Suites, model: Models | None = None, *, progress: bool = False, **options: Any
) -> Result:
    """`evaluate`, leaving the loop free. When cancelled it saves the replies in flight first."""
    return await _starting(suites, {"model": model, **options}, progress, is_async=True).result_async()


@_keywords_of("resume")
def resume(folder: AnyPath, model: Models | None = None, *, progress: bool = False, **options: Any) -> Result:
    """`fire-tui resume`: no stored reply is asked for again. A run's functions must be given again."""
    return _resuming(folder, {"model": model, **options}, progress).result()


@_keywords_of("resume")
async def resume_async(
    folder: AnyPath, model: Models | None = None, *, progress: bool = False, **options: Any
) -> Result:
    """`resume`, leaving the loop free."""
    return await _resuming(folder, {"model": model, **options}, progress, is_async=True).result_async()


def _starting(
    suites: Suites, keywords: Mapping[str, object], progress: bool, *, is_async: bool = False
) -> "_Worker":
    names = as_list(suites)
    if not names or not all(isinstance(name, str | bytes | os.PathLike) for name in names):
        raise InputError("suites must be a name or a path, or a list of them.")

    def start(options: RunOptions, report: Progress) -> tuple[RunWriter, Plan, bool]:
        store = start_run(replace(options, suites=tuple(map(os.fsdecode, names))), report)
        return store, store.plan, False

    return _Worker(start, "run", keywords, progress, is_async)


def _resuming(
    folder: AnyPath, keywords: Mapping[str, object], progress: bool, *, is_async: bool = False
) -> "_Worker":
    def reopen(options: RunOptions, _: Progress) -> tuple[RunWriter, Plan, bool]:
        store, plan, retry, notes = resume_run(Path(folder), options)
        with ExitStack() as on_error:  # The caller may have made warnings raise.
            on_error.callback(store.close)
            for note in notes:
                warnings.warn(note, stacklevel=1)
            on_error.pop_all()
        return store, plan, retry

    return _Worker(reopen, "resume", keywords, progress, is_async)


def _options_from(
    command: str, keywords: Mapping[str, object], held: ExitStack, *, is_async: bool
) -> RunOptions:
    """Functions can be called by their names until `held` is closed. With `is_async`, the caller's loop is
    free, and so runs their coroutines, which may use a client that is bound to it."""
    loop = asyncio.get_running_loop() if is_async else None
    aliases: dict[str, str] = {}

    def name_of(model: Any) -> Any:
        if not callable(model):
            return model
        from fire_tui.providers.applications.functions import forget, given

        held.callback(forget, name := given(model, loop))
        return name

    def names_of(models: object) -> list[Any]:
        if not isinstance(models, Mapping):
            return [name_of(model) for model in ([models] if callable(models) else as_list(models))]
        for alias, model in models.items():
            name = name_of(model)
            if not (
                isinstance(alias, str) and alias.strip() and alias.isprintable() and isinstance(name, str)
            ):
                raise InputError("A dictionary of models must map each name to a model's name or a function.")
            if aliases.setdefault(alias.strip(), name) != name:
                raise InputError(f"{alias} is the name of two different models.")
        return list(models)

    named = {key: names_of(keywords[key]) for key in ("model", "judge") if keywords.get(key) is not None}
    for names in named.values():
        shown = [name.rpartition("@")[0] for name in names if str(name).startswith("python/") and "@" in name]
        if len(set(shown)) < len(shown):
            raise InputError('Two functions have one name. Give them as a dictionary: {"old": …, "new": …}.')
    options = from_keywords(command, {**keywords, **named, "reader": name_of(keywords.get("reader"))})
    return replace(options, aliases=tuple(aliases.items()))


class _Stopped(BaseException):
    """Ends a preparation, such as a download, past any code that retries after errors."""


class _Worker:
    """Works in a thread with a loop of its own, so that the caller's loop and signals are left alone."""

    def __init__(
        self, opener: Opener, command: str, keywords: Mapping[str, object], progress: bool, is_async: bool
    ) -> None:
        with ExitStack() as held:
            self._named = _options_from(command, keywords, held, is_async=is_async)
            self._held = held.pop_all()  # until the work ends
        self._opener = opener
        self._shows_progress = progress
        self._folder: Path | None = None
        self._stops = 0
        self._obey: Callable[[], object] = lambda: None
        self._ended = Future[Result]()
        self._thread = Thread(target=self._main, name="fire-tui")

    def result(self) -> Result:
        interruption: BaseException | None = None
        self._thread.start()
        while not self._ended.done():
            try:
                wait([self._ended], _WAIT_SECONDS)
            except BaseException as error:  # Ctrl-C, or whatever the caller's own signal handler raises
                interruption = error
                self._stop()
        return self._outcome(interruption)

    async def result_async(self) -> Result:
        interruption: BaseException | None = None
        self._thread.start()
        ended = asyncio.wrap_future(self._ended)
        while not ended.done():
            try:
                await asyncio.wait([ended])
            except asyncio.CancelledError as error:
                interruption = error
                self._stop()
        ended.exception()  # Else asyncio logs it as never retrieved.
        return self._outcome(interruption)

    def _outcome(self, interruption: BaseException | None) -> Result:
        if error := interruption or self._ended.exception():
            if isinstance(error, FireError):
                error.args = (with_keywords(str(error), KEYWORDS),)
            if self._folder:
                error.add_note(f"Go on with fire_tui.resume({str(self._folder)!r}).")
            raise error
        return self._ended.result()

    def _stop(self) -> None:
        """The first waits for the replies in flight, and the second does not."""
        self._stops += 1
        with suppress(RuntimeError):  # The loop has closed.
            self._obey()

    def _main(self) -> None:
        try:
            with self._held:
                result = self._work()
            self._ended.set_result(result)
        except BaseException as error:
            self._ended.set_exception(error)

    def _work(self) -> Result:
        with self._preparing() as progress:
            store, plan, retry = self._opener(self._named, progress)
        self._folder = store.folder.absolute()
        error = work(store, plan, self._preparing(), self._run, retry=retry, named=self._named).error
        self._folder = store.folder.absolute()  # It may have been moved.
        # An outage or a spent budget is an ending, which the result reports.
        if isinstance(error, RejectedError | StoreError):
            raise error
        return open_run(self._folder)

    @contextmanager
    def _preparing(self) -> Iterator[Progress]:
        with preparation_progress() as show:

            def progress(task: str, done: int, total: int | None) -> None:
                if self._stops:
                    raise _Stopped
                if self._shows_progress:
                    show(task, done, total)

            yield progress

    async def _run(self, run: Run) -> None:
        loop = asyncio.get_running_loop()
        self._obey = lambda: loop.call_soon_threadsafe(lambda: run.stop(now=self._stops > 1))
        if self._stops:
            run.stop()
        showing = asyncio.create_task(show_progress(run)) if self._shows_progress else None
        await run.run()
        if showing:
            showing.cancel()
            await asyncio.wait([showing])
            in_background(sys.stderr).settle()
