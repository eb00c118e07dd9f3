"""Reads fire.toml. The whole file is checked at once, so a mistake shows before it is needed.

Messages name keys but no values, which may be secrets.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import tomli
from msgspec import Struct, field
from msgspec.structs import replace

from fire_tui.core.errors import InputError, did_you_mean
from fire_tui.core.files import typed_path
from fire_tui.core.options import ANY_TABLE, Option, declared
from fire_tui.core.plan import HTTP, LOCAL, Price, base_name
from fire_tui.core.protocols import SuiteContext
from fire_tui.core.types import Progress
from fire_tui.prompts import load_templates
from fire_tui.providers.hosts import find_host
from fire_tui.runner.config_checks import checked, located, refuse_key_setting
from fire_tui.runner.names import anchored, full_name, host_of, split_name
from fire_tui.runner.options import (
    OF_REPORT,
    OPTIONS,
    OUTPUT,
    RunOptions,
    given,
)

USUAL_FILE = Path("fire.toml")
_TABLES = ("models", "providers", "run", "report")


class Table(dict[str, Any]):
    """A table's checked values, as attributes. One that is left out is None."""

    def __getattr__(self, key: str) -> Any:
        if key not in _BY_KEY:
            raise AttributeError(key)
        return self.get(key)


class Config(Struct, frozen=True):
    path: Path = USUAL_FILE
    models: dict[str, Table] = {}
    providers: dict[str, Table] = {}
    run: Table = field(default_factory=lambda: Table(model=(), judge=()))

    def alias(self, name: str) -> str | None:
        """The alias as the file spells it."""
        return next((alias for alias in self.models if alias.casefold() == name.casefold()), None)

    def tables(self, name: str, provider: str) -> tuple[Table, Table]:
        """What the file says of one model. The later table wins."""
        alias = self.alias(name) or self.alias(base_name(name))
        return self.providers.get(provider, Table()), self.models.get(alias or "", Table())

    def folder(self, key: str) -> Path | None:
        """A folder that [run] names, which is relative to the file."""
        if not (typed := self.run.get(key)):
            return None
        with located(str(self.path)):
            folder: Path = OPTIONS[key].read(typed_path(typed, self.path.parent), f"run.{key}")
        return folder


def load_config(path: Path | None = None) -> Config:
    """The file at `path`; without one, ./fire.toml if it is there."""
    if path is None and not USUAL_FILE.exists():
        return Config()
    path = path or USUAL_FILE
    with located(str(path)):
        tables = known_entries(_parse(path), _TABLES, "")
        read_table(tables.get("report", {}), _KEYS["report"], "report")
        config = Config(
            path,
            _models(tables.get("models", {}), path.parent),
            _providers(tables.get("providers", {})),
            read_table(tables.get("run", {}), _KEYS["run"], "run"),
        )
        for key in ("model", "judge"):
            config.run[key] = tuple(_run_name(config, key, name) for name in config.run.get(key, ()))
        if config.run.reader:
            config.run["reader"] = _run_name(config, "reader", config.run.reader)
        return config


def report_table(path: Path | None) -> dict[str, Any]:
    """The [report] table, by field. The rest of the file is not looked at, as a report needs none of it."""
    if path is None and not USUAL_FILE.exists():
        return {}
    with located(str(path or USUAL_FILE)):
        typed = known_entries(_parse(path or USUAL_FILE), _TABLES, "").get("report", {})
        table = read_table(typed, _KEYS["report"], "report")
    return {_KEYS["report"][key].field: value for key, value in table.items()}


def config_for(options: RunOptions) -> Config:
    """The file that they name, with the aliases that a Python caller has given beside it."""
    config = load_config(options.config)
    added = {
        alias: config.models[known] if (known := config.alias(name)) else Table(model=anchored(name, Path()))
        for alias, name in options.aliases
    }
    kept = {
        alias: table
        for alias, table in config.models.items()
        if alias.casefold() not in map(str.casefold, added)
    }
    return replace(config, models=kept | added)


def _parse(path: Path) -> dict[str, Any]:
    try:
        return tomli.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError("This is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        # The line itself is left out, since it may hold a key.
        raise InputError(
            f"This is not valid TOML: {error}. Text goes in straight quotes, a Windows path in single "
            "quotes, and true and false in lower case."
        ) from None


def _providers(typed: object) -> dict[str, Table]:
    providers: dict[str, Table] = {}
    for name, entries in as_table(typed, "providers").items():
        where, provider = f"providers.{name}", name.lower()
        with located(where):
            host_of(provider)
        if provider in providers:
            raise InputError(f"{where} is there twice.")
        providers[provider] = checked(read_table(entries, _KEYS["providers"], where), provider, where)
    return providers


def _models(typed: object, folder: Path) -> dict[str, Table]:
    models: dict[str, Table] = {}
    tables = list(model_tables(typed))
    for alias, entries in tables:
        if not alias or alias != alias.strip() or not alias.isprintable():
            raise InputError(f"models.{alias!r} needs a printable name with no space at either end.")
        if alias.casefold() in map(str.casefold, models):
            raise InputError(f"models.{alias} is there twice. Letter case does not tell aliases apart.")
        models[alias] = _model(alias, _inherited(alias, entries, dict(tables)), folder)
    return models


def _inherited(alias: str, entries: object, others: Mapping[str, object]) -> dict[str, Any]:
    """An alias whose `model` is another alias has all of that one's settings, but for those it gives."""
    own = known_entries(entries, _KEYS["models"], f"models.{alias}")
    named = str(own.get("model")).strip().casefold()
    rest = {name: table for name, table in others.items() if name != alias}
    base = next((name for name in rest if name.casefold() == named), None)
    if base is None or "/" in named or named in (LOCAL, HTTP):
        return own
    theirs = _inherited(base, rest[base], rest)
    both = (
        key
        for key in ("extra_body", "headers")
        if all(isinstance(each.get(key), dict) for each in (own, theirs))
    )
    return theirs | own | {key: theirs[key] | own[key] for key in both} | {"model": theirs.get("model", base)}


def _model(alias: str, entries: object, folder: Path) -> Table:
    where = f"models.{alias}"
    table = read_table(entries, _KEYS["models"], where)
    prefix, slash, _ = alias.lower().partition("/")
    names_a_model = prefix == LOCAL or bool(slash and find_host(prefix))
    if not (table.model or names_a_model):
        raise InputError(f'{where} needs model = "provider/name".')
    # Results show the alias, so it must not pass for another model.
    if names_a_model and (table.model or "").lower() not in ("", alias.lower()):
        raise InputError(f"{where} has the name of another model than its own. Choose another alias.")
    with located(f"{where}.model"):
        provider, model = split_name(anchored(table.model or alias, folder))
    table["model"] = full_name(provider, model)
    return checked(table, provider, where)


def _run_name(config: Config, key: str, name: str) -> str:
    if alias := config.alias(name):
        return alias
    with located(f"run.{key}"):
        split_name(name, config.models)
    return anchored(name, config.path.parent)


# Other tools' names for our keys.
_SYNONYMS = {
    **dict.fromkeys(("urls", "base_url", "base_urls", "api_base", "endpoint"), "url"),
    **dict.fromkeys(("max_completion_tokens", "max_output_tokens"), "max_tokens"),
    "api_key_env": "key_env",
    "extra_headers": "headers",
    "reasoning_effort": "reasoning",
    "judges": "judge",
    "models": "model",
}
_BODY_FIELD = re.compile(r"top_k|min_p|stop|.*_penalty|.*thinking.*|chat_template_kwargs")
_BY_KEY = {each.key: each for each in (OPTIONS | OUTPUT).values()}
_HEADERS = {"models": "[models.NAME]", "run": "[run]"}
_KEYS = {table: {key: each for key, each in _BY_KEY.items() if table in each.tables} for table in ANY_TABLE}
_KEYS["report"] = {each.key: each for each in OF_REPORT.values()}
_KEYS["models"]["model"] = Option("The model that the alias stands for.")


def read_table(typed: object, options: Mapping[str, Option], where: str) -> Table:
    entries = known_entries(typed, options, where)
    return Table({key: _value(value, options[key], f"{where}.{key}") for key, value in entries.items()})


def known_entries(typed: object, known: Collection[str], where: str) -> dict[str, Any]:
    """The table, with each key as we spell it."""
    entries: dict[str, Any] = {}
    for typed_key, value in as_table(typed, where).items():
        key = _spelled(typed_key, known)
        place = f"{where}.{typed_key}".lstrip(".")
        if key not in known:
            refuse_key_setting(key, place)
            problem = "cannot be set here" if key in _BY_KEY else "is not known"
            raise InputError(f"{place} {problem}.{_advice(key, known)}")
        if key in entries:
            raise InputError(f"{place} sets {key} a second time. Keep one of the two.")
        entries[key] = value
    return entries


def as_table(typed: object, where: str) -> dict[str, Any]:
    if not isinstance(typed, dict):
        header = f"{where}.NAME" if where in ("models", "providers") else where
        raise InputError(f"{where} must be a table, under a line like [{header}].")
    return typed


def model_tables(typed: object, prefix: str = "") -> Iterator[tuple[str, object]]:
    """Each alias with its table. TOML reads [models.gpt-5.2] as a table `2` inside `gpt-5`."""
    for name, table in as_table(typed, "models").items():
        entries = as_table(table, f"models.{prefix}{name}" if prefix or name != "model" else "models")
        inner = {key: value for key, value in entries.items() if _continues_alias(key, value)}
        if len(inner) < len(entries) or not inner:
            yield prefix + name, {key: value for key, value in entries.items() if key not in inner}
        yield from model_tables(inner, f"{prefix}{name}.")


def _continues_alias(key: str, value: object) -> bool:
    if not isinstance(value, dict) or _spelled(key, _KEYS["models"]) in _KEYS["models"]:
        return False
    return key[:1].isdigit() or any(name.lower() == "model" for name in value)


def _spelled(typed: str, known: Collection[str]) -> str:
    key = re.sub(r"[-\s]|(?<=[a-z])(?=[A-Z])", "_", typed.strip()).lower()
    return _SYNONYMS[key] if _SYNONYMS.get(key) in known else key


def _advice(key: str, known: Collection[str]) -> str:
    if _BODY_FIELD.fullmatch(key):
        return f" To send it, put it in a model's extra_body = {{ {key} = … }}."
    hint = did_you_mean(key, known)
    option = _BY_KEY.get(key)
    if key in ("suite", "suites") or (option and not option.tables):
        if key.endswith("_url"):
            return f" Give the {key.removesuffix('_url')} a url under its own [models.NAME]."
        return " Give it on the command line."
    if "models" in known:
        return f"{hint} Settings go under [models.NAME], [providers.NAME], [run] or [report]."
    if option and "input" not in known:
        return f" It belongs under {next(_HEADERS[table] for table in _HEADERS if key in _KEYS[table])}."
    return hint or f" The keys here are {', '.join(sorted(known))}."


def _value(typed: object, option: Option, where: str) -> object:
    if option.kind is Price and isinstance(typed, dict):
        prices = read_table(typed, declared(Price), where)
        if not {"input", "output"} <= prices.keys():
            raise InputError(f"{where} needs both input and output.")
        return Price(**prices)
    if typed == [] and option.many:
        raise InputError(f"{where} must be {option.expected()}, and the list is empty.")
    # A folder is looked for only when it is needed: see `Config.folder`.
    return (replace(option, kind=str) if option.kind is Path else option).read(typed, where)


def suite_context(options: RunOptions, config: Config, progress: Progress) -> SuiteContext:
    values = given(SuiteContext.__struct_fields__, config.run, options)
    values["data_dir"] = options.data_dir or config.folder("data_dir")
    return SuiteContext(load_templates(options.prompts or config.folder("prompts")), progress, **values)
