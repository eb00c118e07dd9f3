"""A recipe: one TOML table of settings for each stage. Reading it needs no PyTorch."""

import math
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import tomli
from msgspec import Meta, Struct

from fire_tui.core.errors import InputError, did_you_mean
from fire_tui.training.data import Stage

Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0)]
Weight = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, lt=1)]


class Settings(Struct, frozen=True):
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    size: Count | None = None
    epochs: Positive = 1
    steps: Count | None = None
    batch_size: Count = 1
    accumulate: Count = 8
    learning_rate: Positive = 1e-5
    warmup: Share = 0.03
    save_every: Count = 100
    lora_rank: Annotated[int, Meta(ge=0)] = 0
    dtype: Literal["float32", "bfloat16"] = "float32"
    chat_template_from: str | None = None
    hub_kernels: bool = False
    trl: dict[str, Any] = {}


class Cpt(Settings, frozen=True):
    max_length: Annotated[int, Meta(ge=2)] = 2048
    kl_weight: Weight = 0.5
    final_rate_share: Share = 0.1


class Sft(Settings, frozen=True):
    max_length: Count = 8192


class Rlvr(Settings, frozen=True):
    learning_rate: Positive = 1e-6
    samples: Annotated[int, Meta(ge=2)] = 8
    max_tokens: Count = 1024
    temperature: Positive = 1.0
    clip_low: Share = 0.2
    clip_high: Positive = 0.28
    updates: Count = 2
    overlong_share: Share = 0.2
    resample: Annotated[int, Meta(ge=0)] = 3


_SHAPES: dict[str, type[Settings]] = {"cpt": Cpt, "sft": Sft, "rlvr": Rlvr}


def read_recipe(path: Path | None, stage: Stage) -> Settings:
    """Every table is checked, so that a mistake in the last stage shows before the first is paid for."""
    if path is None:
        return _SHAPES[stage]()
    try:
        tables = tomli.loads(path.read_text(encoding="utf-8-sig"))
        refuse_unknown(tables, _SHAPES, "")
        stages = {name: _settings(name, table) for name, table in tables.items()}
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if stage not in stages:
        raise InputError(f"{path} has no [{stage}] table. An empty one gives the defaults.")
    return stages[stage]


def limit_hub_access(settings: Settings) -> None:
    """Call it before transformers is imported. On a GPU that would fetch and run code from the Hub."""
    os.environ["USE_HUB_KERNELS"] = "YES" if settings.hub_kernels else "NO"
    # TRL reports each training.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def refuse_unknown(keys: Iterable[str], known: Collection[str], prefix: str) -> None:
    for key in keys:
        if key not in known:
            advice = did_you_mean(key, known) or f" The keys here are {', '.join(sorted(known))}."
            raise InputError(f"{prefix}{key} is not known.{advice}")


def _settings(stage: str, table: object) -> Settings:
    if not isinstance(table, dict):
        raise InputError(f"{stage} must be a table, under a line like [{stage}].")
    refuse_unknown(table, _SHAPES[stage].__struct_fields__, f"{stage}.")
    if endless := [key for key, value in table.items() if value == math.inf]:
        raise InputError(f"{stage}.{endless[0]} must be a finite number.")
    if "steps" in table and "epochs" in table:
        raise InputError(f"[{stage}] sets both steps and epochs. Keep one of the two.")
    try:
        return msgspec.convert(table, _SHAPES[stage], strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{str(error).replace('`$.', f'`{stage}.')}.") from None
