"""Hands one stage to TRL, with a recipe's settings as its arguments."""

import math
import sys
from contextlib import nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from jinja2 import TemplateError
from transformers import TrainerCallback, set_seed
from transformers.utils.import_utils import is_torch_bf16_gpu_available
from trl.rewards.other_rewards import get_soft_overlong_punishment
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.sft_config import SFTConfig
from trl.trainer.sft_trainer import SFTTrainer

from fire_tui.core.errors import Exit, FireError, InputError
from fire_tui.core.text import one_line
from fire_tui.training.data import Stage, TrainingData
from fire_tui.training.folder import TrainingFolder
from fire_tui.training.models import KlTrainer, load_model, load_tokenizer, lora, save_model
from fire_tui.training.recipe import Cpt, Rlvr, Settings, Sft, refuse_unknown
from fire_tui.training.resampling import ResamplingTrainer

# What resuming, whole replies and the loss on the reply depend on.
_FIXED = ("output_dir", "max_length", "completion_only_loss", "model_init_kwargs", "save_only_model")


def trl_arguments(stage: Stage, settings: Settings, for_judge: bool, checkpoints: Path) -> Any:
    shape = GRPOConfig if isinstance(settings, Rlvr) else SFTConfig
    refuse_unknown(settings.trl, [field.name for field in fields(shape) if field.init], f"{stage}.trl.")
    if fixed := [key for key in settings.trl if key in _FIXED]:
        raise InputError(f"{stage}.trl.{fixed[0]} is set by fire-tui. Take it out of the recipe.")
    if for_judge and settings.trl.get("beta"):
        raise InputError(f"A judge is trained with no KL term. Take {stage}.trl.beta out of the recipe.")
    try:
        return shape(**_common(settings, checkpoints) | _of_stage(settings) | settings.trl)
    except (ValueError, TypeError) as error:
        raise InputError(f"TRL refuses the settings of [{stage}]: {error}") from None


def _common(settings: Settings, checkpoints: Path) -> dict[str, Any]:
    on_cpu = not torch.accelerator.is_available()
    # These save a GPU's memory, and only cost a CPU time.
    for_cpu = {"use_cpu": True, "activation_checkpointing": False, "pad_to_multiple_of": None}
    return {
        "output_dir": str(checkpoints),
        "seed": settings.seed,
        "num_train_epochs": settings.epochs,
        "max_steps": settings.steps or -1,
        "per_device_train_batch_size": settings.batch_size,
        "gradient_accumulation_steps": settings.accumulate,
        "learning_rate": settings.learning_rate,
        "warmup_steps": settings.warmup,
        "save_steps": settings.save_every,
        "save_total_limit": 2,
        "logging_steps": 1,
        "logging_nan_inf_filter": False,
        "report_to": "none",
        "bf16": is_torch_bf16_gpu_available(),
        **(for_cpu if on_cpu else {}),
    }


def _of_stage(settings: Settings) -> dict[str, Any]:
    if isinstance(settings, Cpt):
        return {
            "lr_scheduler_type": "cosine_with_min_lr",
            "lr_scheduler_kwargs": {"min_lr_rate": settings.final_rate_share},
            "max_length": settings.max_length,
            # The default strategy drops the end of a long document.
            "packing": True,
            "packing_strategy": "wrapped",
        }
    if isinstance(settings, Rlvr):
        return {
            "lr_scheduler_type": "constant_with_warmup",
            "loss_type": "dapo",
            "beta": 0.0,
            "epsilon": settings.clip_low,
            "epsilon_high": settings.clip_high,
            "num_iterations": settings.updates,
            "num_generations": settings.samples,
            "max_completion_length": settings.max_tokens,
            "temperature": settings.temperature,
            "mask_truncated_completions": True,
        }
    return {"lr_scheduler_type": "cosine", "completion_only_loss": True, "max_length": None}


_NOTHING_LEARNED = (
    "Warning: no step had a gradient, so the model learned nothing. Each prompt's replies earned the same "
    "reward, or were cut off. Run sft first, or raise rlvr.samples, rlvr.resample or rlvr.max_tokens."
)


class DivergedError(FireError):
    exit_code = Exit.INCOMPLETE


class _StopIfDiverged(TrainerCallback):
    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        if not all(math.isfinite(logs.get(key, 0)) for key in ("loss", "grad_norm")) and not args.fp16:
            raise DivergedError(
                f"The loss or its gradient is not a number at step {state.global_step}, so no model "
                "was saved. Try a lower learning_rate."
            )


def train(stage: Stage, data: TrainingData, base: str, settings: Settings, folder: TrainingFolder) -> Any:
    """Returns the trainer, once the model is in the folder."""
    arguments = trl_arguments(stage, settings, data.for_judge, folder.checkpoints)
    tokenizer = load_tokenizer(base, settings)
    if stage != "cpt" and not tokenizer.chat_template:
        raise InputError(f"{base} has no chat template. Name a model that has in {stage}.chat_template_from.")
    if isinstance(settings, Sft):
        _refuse_long_rows(data.rows, tokenizer, settings.max_length)
    if isinstance(settings, Rlvr):
        _refuse_too_few_prompts(len(data.rows), arguments)
    # A new adapter is drawn before the trainer sets its seed.
    set_seed(settings.seed)
    trainer = _trainer(
        data,
        base,
        settings,
        model=load_model(base, settings),
        args=arguments,
        train_dataset=Dataset.from_list(data.rows),
        processing_class=tokenizer,
        peft_config=lora(settings),
        callbacks=[_StopIfDiverged()],
    )
    if trainer.is_fsdp_enabled:
        # Else each GPU keeps the whole model's gradients, unsharded, until the step's last batch.
        trainer.accelerator.gradient_state.plugin_kwargs["sync_each_batch"] = True
    leads = trainer.is_world_process_zero()
    with folder.claimed() if leads else nullcontext():
        checkpoint = folder.last_checkpoint()
        if checkpoint and leads:
            print(f"Resuming from {checkpoint.name}.")
        try:
            trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
        except (OSError, ValueError) as error:
            # They are fetched in the first step.
            if not (settings.hub_kernels and "kernel" in str(error)):
                raise
            raise InputError(
                f"A kernel cannot be had from the Hub, so take {stage}.hub_kernels out of the recipe: "
                f"{one_line(str(error))}"
            ) from None
        save_model(trainer, base, settings, folder)
    if leads and stage == "rlvr" and _had_no_gradient(trainer.state.log_history):
        print(_NOTHING_LEARNED, file=sys.stderr)
    return trainer


def _trainer(data: TrainingData, base: str, settings: Settings, **shared: Any) -> Any:
    if isinstance(settings, Rlvr):
        rewards: list[Any] = list(data.rewards)
        if not data.for_judge and (buffer := round(settings.overlong_share * settings.max_tokens)):
            rewards.append(get_soft_overlong_punishment(settings.max_tokens, buffer))
        return ResamplingTrainer(settings.resample, reward_funcs=rewards, **shared)
    if isinstance(settings, Cpt) and settings.kl_weight:
        start = None if settings.lora_rank else load_model(base, settings)
        return KlTrainer(kl_weight=settings.kl_weight, start=start, **shared)
    return SFTTrainer(**shared)


def _had_no_gradient(history: list[dict[str, float]]) -> bool:
    return {step["grad_norm"] for step in history if "grad_norm" in step} == {0}


def _refuse_long_rows(rows: list[dict[str, Any]], tokenizer: Any, limit: int) -> None:
    """Cutting a row would teach the model to stop before its answer."""
    lengths = [_length(row, tokenizer) for row in rows]
    if long := [row for row, length in zip(rows, lengths, strict=True) if length > limit]:
        raise InputError(
            f"{len(long):,} of {len(rows):,} rows are longer than sft.max_length ({limit:,} tokens), and "
            f"a reply is never cut. Raise it to {max(lengths)}, or take them out. "
            f"The first has the reply: {_opening(long[0])}"
        )


def _length(row: dict[str, Any], tokenizer: Any) -> int:
    try:
        return len(tokenizer.apply_chat_template(row["prompt"] + row["completion"], return_dict=False))
    except TemplateError as error:
        raise InputError(
            f"The model's chat template refuses a row ({error}). It has the reply: {_opening(row)}"
        ) from None


def _opening(row: dict[str, Any]) -> str:
    return one_line(str(row["completion"][0]["content"]), 80)


def _refuse_too_few_prompts(count: int, arguments: Any) -> None:
    """TRL drops a batch that is not full, and would train on nothing."""
    if count < (needed := arguments.generation_batch_size // arguments.num_generations):
        raise InputError(
            f"A step takes {needed:,} prompts and the data has {count:,}. "
            "Lower rlvr.batch_size or rlvr.accumulate."
        )
