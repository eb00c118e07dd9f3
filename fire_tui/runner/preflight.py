"""For the launcher: what there is to choose from, and what `run` would say of a choice.

Only `served_models` contacts anything.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from fire_tui.core.errors import CallError, InputError, RejectedError
from fire_tui.core.plan import HTTP, LOCAL, PYTHON, ModelSpec, Plan
from fire_tui.core.protocols import SuiteContext
from fire_tui.core.types import Item
from fire_tui.providers.connect import check_ready, connect
from fire_tui.providers.hosts import hosts
from fire_tui.runner.batches import require_batch_api
from fire_tui.runner.config import Config, load_config, suite_context
from fire_tui.runner.names import full_name
from fire_tui.runner.options import RunOptions, as_arguments
from fire_tui.runner.start import new_plan, ready_plan, scorable
from fire_tui.scorers.scoring import Scoring
from fire_tui.store.folders import find_runs
from fire_tui.store.reader import RunReader
from fire_tui.suites.builtin import Listed, list_suites
from fire_tui.suites.catalog import Selected, select

_MOST_REMEMBERED = 6


class ChosenModel(Struct, frozen=True):
    """A model, by the name that -m takes."""

    name: str
    url: str = ""  # empty: where fire.toml or the provider says


class Choices(Struct, frozen=True):
    suites: tuple[str, ...] = ()
    models: tuple[ChosenModel, ...] = ()
    judges: tuple[ChosenModel, ...] = ()
    limit: int | None = None
    # None leaves them to fire.toml.
    batch: bool | None = None
    until_decided: bool | None = None
    reuse: tuple[str, ...] = ()

    def options(self) -> RunOptions:
        return RunOptions(
            suites=self.suites,
            models=tuple(pick.name for pick in self.models),
            url=_urls(self.models),
            judges=tuple(pick.name for pick in self.judges),
            judge_url=_urls(self.judges),
            limit=self.limit,
            batch=self.batch,
            until_decided=self.until_decided,
            reuse=self.reuse,
        )

    def arguments(self) -> list[str]:
        return ["run", *map(as_argument, self.suites), *as_arguments(self.options())]


def as_argument(path: str) -> str:
    """A path that cannot be taken for an option."""
    return f"./{path}" if path.startswith("-") else path


def _urls(picks: Iterable[ChosenModel]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(pick.url for pick in picks if pick.url))


class Preset(Struct, frozen=True):
    name: str
    url: str
    key_env: str
    self_hosted: bool
    ready: bool


class Available(Struct, frozen=True):
    config: Config
    models: dict[ChosenModel, bool]  # the embedded one and fire.toml's, and whether each is ready
    presets: list[Preset]
    suites: list[Listed]
    remembered: list[ChosenModel]  # those of the latest runs here, the latest first

    def usual_choices(self) -> Choices:
        return Choices(("starter",), tuple(map(ChosenModel, self.config.run.model or (LOCAL,))))


def find_offers() -> Available:
    try:
        config = load_config()
        suites = list_suites(config.folder("data_dir"))
    except InputError:
        # The check of any choice meets the same error, and shows it.
        config, suites = Config(), list_suites()
    picks = map(ChosenModel, (LOCAL, *config.models, *config.run.model, *config.run.judge))
    presets = [_preset(name, config) for name in hosts() if name not in (LOCAL, HTTP, PYTHON)]
    presets.sort(key=lambda preset: (not preset.ready, preset.self_hosted))
    models = {pick: is_ready(pick, config) for pick in picks}
    remembered = [pick for pick in dict.fromkeys(_asked_lately(config)) if pick not in models]
    return Available(config, models, presets, suites, remembered[:_MOST_REMEMBERED])


def _asked_lately(config: Config) -> Iterator[ChosenModel]:
    """Without those that fire.toml has under a name of its own."""
    named = []
    for name in config.models:
        with suppress(InputError):
            own = spec_of(ChosenModel(name), config)
            named.append((own.provider, own.model, own.urls, own.system))
    for folder in find_runs()[:_MOST_REMEMBERED]:
        with suppress(InputError, OSError), RunReader(folder) as store:
            for role, spec in store.plan.callees:
                host = hosts().get(spec.provider)
                if not host or spec.embedded or spec.is_application or not spec.urls:
                    continue
                if spec.name in config.models or (spec.provider, spec.model, spec.urls, spec.system) in named:
                    continue
                if not store.has_answered(role, spec.name):  # Its name may have been mistyped.
                    continue
                pick = ChosenModel(full_name(spec.provider, spec.model))
                if spec_of(pick, config).urls == spec.urls:
                    yield pick
                # A run may be anyone's, so it never suggests where a hosted provider's key should go.
                elif host.self_hosted:
                    yield ChosenModel(pick.name, spec.urls[0])


def spec_of(pick: ChosenModel, config: Config) -> ModelSpec:
    """Its settings in a run of its own."""
    return new_plan(Choices(models=(pick,)).options(), config, with_judges=False).models[0]


def is_ready(pick: ChosenModel, config: Config) -> bool:
    try:
        check_ready(spec_of(pick, config))
    except InputError:
        return False
    return True


async def served_models(provider: str, url: str, config: Config) -> list[str]:
    """Asks a self-hosted server as a run would: with that provider's key alone, and no redirect."""
    spec = spec_of(ChosenModel(f"{provider}/any", url), config)
    server, *replicas = connect(spec)
    try:
        names = (await server.describe()).models
    except (CallError, RejectedError) as error:
        raise InputError(f"{server.url}: {error}") from None
    finally:
        for each in (server, *replicas):
            await each.close()
    if not names:
        raise InputError(f"{server.url} lists no models. Check the address, or type the model's name.")
    return [name for name in names if f"{name}:latest" not in names]


def _preset(name: str, config: Config) -> Preset:
    host, pick = hosts()[name], ChosenModel(f"{name}/any")
    if host.find_url:  # A cloud's library is not loaded, nor its settings read, until the cloud is chosen.
        return Preset(name, "", host.url_needs, self_hosted=False, ready=False)
    try:
        spec = spec_of(pick, config)
    except InputError:
        return Preset(name, host.url, host.key_env, host.self_hosted, ready=False)
    return Preset(name, next(iter(spec.urls), ""), spec.key_env, host.self_hosted, is_ready(pick, config))


Kind = Literal[
    "error", "no model", "no suite", "no judge", "one url", "private", "download", "by rule", "embedded", "at"
]
_BLOCKING: tuple[Kind, ...] = ("error", "no model", "no suite", "no judge", "one url", "private")


class Finding(Struct, frozen=True):
    kind: Kind
    subject: str = ""  # for an error, its message
    place: str = ""

    @property
    def blocks(self) -> bool:
        return self.kind in _BLOCKING


def would_download(choices: Choices) -> bool:
    """Whether an estimate might have to fetch a suite, or FIRE-RM's prompt."""
    config = load_config()
    data_dir = config.folder("data_dir")
    here = {suite.name for suite in list_suites(data_dir) if suite.data == "here"}
    if any(not each.path and each.name not in here for each in select(choices.suites, data_dir)):
        return True
    return any(spec.fire_rm for spec in new_plan(choices.options(), config).judges)


class Preflight:
    """It reads the user's files, so call it off the event loop."""

    def __init__(self) -> None:
        self._read: dict[tuple[object, ...], list[Finding]] = {}  # a file is read again once it changes

    def check(self, choices: Choices) -> list[Finding]:
        """What stands in the way comes first."""
        try:
            config = load_config()
            context = suite_context(choices.options(), config, lambda *_: None)
        except InputError as error:
            return [Finding("error", str(error))]
        found: list[Finding] = []
        try:
            found += self._suites(choices.suites, context)
        except (InputError, OSError) as error:
            found.append(Finding("error", str(error)))
        # As in a run, the file's judge is checked only where it will be asked.
        wanted = any(finding.kind in ("no judge", "by rule") for finding in found)
        if choices.judges or config.run.judge:
            found = [finding for finding in found if finding.kind not in ("no judge", "by rule")]
        try:
            found = [*_models(choices, config, with_judges=bool(choices.judges) or wanted), *found]
        except InputError as error:
            found.insert(0, Finding("error", str(error)))
        return sorted(dict.fromkeys(found), key=lambda finding: not finding.blocks)

    def _suites(self, names: Sequence[str], context: SuiteContext) -> Iterator[Finding]:
        if not names:
            yield Finding("no suite")
        listed = {suite.name: suite for suite in list_suites(context.data_dir)}
        for each in select(names, context.data_dir):
            if each.path:
                yield from self._own_file(each, each.path, context)
            else:
                yield from _named_suite(listed[each.name])

    def _own_file(self, selected: Selected, path: Path, context: SuiteContext) -> Iterator[Finding]:
        files = filter(None, [path, selected.definition, *(path.iterdir() if path.is_dir() else ())])
        stamp = (selected.name, context.skip_unanswered, *((file, file.stat().st_mtime_ns) for file in files))
        if stamp not in self._read:
            self._read[stamp] = _judge_need(selected, path, context)
        yield from self._read[stamp]


def _judge_need(selected: Selected, path: Path, context: SuiteContext) -> list[Finding]:
    """Reads every item, so that a bad row raises."""
    plan = Plan((), ())
    scoring = Scoring(plan)
    needed = preferred = False

    def by_rule() -> Iterator[Item]:
        nonlocal needed
        for item in selected.suite.items(path, context):
            if scoring.needs_judge(item):
                needed = True
            else:
                yield item

    for item in scorable(by_rule(), selected.name, path, plan):
        preferred |= item.prefers_judge
    return [Finding("no judge" if needed else "by rule", selected.name)] if needed or preferred else []


def _named_suite(suite: Listed) -> Iterator[Finding]:
    if suite.data in ("to download", "bring your own"):
        yield Finding("download" if suite.data == "to download" else "private", suite.name)
    if suite.judge in ("yes", "optional"):
        yield Finding("no judge" if suite.judge == "yes" else "by rule", suite.name)


def _models(choices: Choices, config: Config, *, with_judges: bool) -> Iterator[Finding]:
    if not choices.models:
        yield Finding("no model")
        return
    plan = ready_plan(choices.options(), config, lambda _: None, with_judges=with_judges)
    require_batch_api(plan)
    for pick, spec in zip(choices.models, plan.models, strict=True):
        # Two addresses on a command line are replicas, and one would also move the other models.
        if spec.provider != PYTHON and spec.urls != spec_of(pick, config).urls:
            yield Finding("one url")
            return
    yield from (_readiness(spec) for _, spec in plan.callees)


def _readiness(spec: ModelSpec) -> Finding:
    try:
        check_ready(spec)
    except InputError as error:
        return Finding("error", str(error))
    if spec.embedded and not spec.model:
        return Finding("embedded", spec.name)
    return Finding("at", spec.name, (spec.provider != PYTHON and ", ".join(spec.urls)) or spec.model)
