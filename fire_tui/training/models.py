"""Loads the starting model, holds the trained one near it with a KL term, and saves it whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from peft import LoraConfig, PeftModel
from peft.helpers import rescale_adapter_scale
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, Trainer
from transformers.integrations.deepspeed import unset_hf_deepspeed_config
from trl.models.utils import prepare_deepspeed, prepare_fsdp
from trl.trainer.sft_trainer import SFTTrainer

from fire_tui.core.errors import InputError
from fire_tui.core.text import one_line
from fire_tui.training.folder import STATE, TrainingFolder
from fire_tui.training.recipe import Settings

_IGNORED = -100


def summed_kl(logits: torch.Tensor, start_logits: torch.Tensor) -> torch.Tensor:
    """KL(start ‖ model) over the whole vocabulary, summed over positions."""
    model, start = (each.float().log_softmax(-1) for each in (logits, start_logits))
    return torch.nn.functional.kl_div(model, start, log_target=True, reduction="sum")


class KlTrainer(SFTTrainer):
    def __init__(self, *, kl_weight: float, start: Any, **arguments: Any) -> None:
        """`start` is None under LoRA, where the starting model is this one with its adapter off."""
        super().__init__(**arguments)
        self._kl_weight = kl_weight
        self._start = None if start is None else self._placed(start.eval().requires_grad_(False))

    def _placed(self, model: Any) -> Any:
        if self.is_deepspeed_enabled:
            return prepare_deepspeed(model, self.accelerator)
        if self.is_fsdp_enabled:
            return prepare_fsdp(model, self.accelerator)
        return self.accelerator.prepare_model(model, evaluation_mode=True)

    def _start_logits(self, model: Any, inputs: dict[str, Any]) -> Any:
        unlabelled = {key: value for key, value in inputs.items() if key != "labels"}
        if self._start is not None:
            return self._start(**unlabelled).logits
        # Not `disable_adapter`, which freezes it: FSDP would then give its gradients the wrong type.
        with rescale_adapter_scale(model, 0):
            return model(**unlabelled).logits

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        inputs = {**inputs, "use_cache": False}
        predicts = inputs["labels"][:, 1:] != _IGNORED
        with torch.no_grad():
            start = self._start_logits(model, inputs)[:, :-1][predicts]
        # TRL's own loss never builds the logits, which the KL term needs.
        loss, outputs = Trainer.compute_loss(self, model, inputs, True, num_items_in_batch)
        kl = summed_kl(outputs.logits[:, :-1][predicts], start)
        tokens = predicts.sum().clamp(min=1)
        self._metrics["train"]["kl"].append(self.accelerator.gather(kl.detach() / tokens).mean().item())
        # Averaged as the loss is: over the tokens of the whole step, on every device.
        if num_items_in_batch is not None:
            tokens = num_items_in_batch.clamp(min=1)
            if self.args.average_tokens_across_devices:
                kl = kl * self.accelerator.num_processes
        loss = loss + self._kl_weight * kl / tokens
        return (loss, outputs) if return_outputs else loss


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name} cannot be loaded as a model's folder or a Hugging Face name: {one_line(str(error))}"
        ) from None


def load_tokenizer(base: str, settings: Settings) -> Any:
    with _loading(base):
        AutoConfig.from_pretrained(base, trust_remote_code=False)
        tokenizer: Any = AutoTokenizer.from_pretrained(base, trust_remote_code=False)
    if template_source := settings.chat_template_from:
        with _loading(template_source):
            other: Any = AutoTokenizer.from_pretrained(template_source, trust_remote_code=False)
        tokenizer.chat_template = other.chat_template
    return tokenizer


def load_model(base: str, settings: Settings) -> Any:
    # A model's own config.json may name a kernel for attention, which USE_HUB_KERNELS does not stop.
    built_in = {} if settings.hub_kernels else {"attn_implementation": None}
    with _loading(base):
        return AutoModelForCausalLM.from_pretrained(
            base, dtype=settings.dtype, trust_remote_code=False, **built_in
        )


def lora(settings: Settings) -> LoraConfig | None:
    if not (rank := settings.lora_rank):
        return None
    return LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM")


def save_model(trainer: Any, base: str, settings: Settings, folder: TrainingFolder) -> None:
    """Every process calls it, since each may hold a shard."""
    adapter = folder.checkpoints / "adapter"
    # Training turns the cache off, and a model saved so would be served without it.
    trainer.model.config.use_cache = True
    if trainer.is_world_process_zero():
        shutil.rmtree(folder.staging, ignore_errors=True)
    trainer.accelerator.wait_for_everyone()
    trainer.save_model(str(adapter if settings.lora_rank else folder.staging))
    trainer.accelerator.wait_for_everyone()
    if not trainer.is_world_process_zero():
        return
    if settings.lora_rank:
        # Into a fresh copy in this process alone, since sharded weights cannot be merged in place.
        unset_hf_deepspeed_config()
        adapted = PeftModel.from_pretrained(load_model(base, settings), adapter, torch_device="cpu")
        merged = adapted.merge_and_unload()
        merged.generation_config = trainer.model.generation_config
        merged.save_pretrained(folder.staging)
        trainer.processing_class.save_pretrained(folder.staging)
    trainer.state.save_to_json(str(folder.staging / STATE))
    folder.publish()
