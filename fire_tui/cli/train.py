"""fire-tui train"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from fire_tui.cli.options import FILE

if TYPE_CHECKING:
    from fire_tui.training.data import Stage

_EXTRA = ("torch", "transformers", "trl", "peft", "accelerate", "datasets")


@click.command()
@click.argument("stage", type=click.Choice(["cpt", "sft", "rlvr"]))
@click.argument("source", metavar="DATA")
@click.option("--base", required=True, metavar="MODEL", help="A model's folder or Hugging Face name.")
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="The new model's folder."
)
@click.option("--recipe", type=FILE, help="A TOML file with a table of settings for each stage.")
def train(stage: "Stage", source: str, base: str, out: Path, recipe: Path | None) -> int:
    """Run one stage of training. The same command resumes it from its last checkpoint.

    \b
    cpt   Continued pre-training on text, held near the base by a KL term.
    sft   Fine-tuning on chats, with the loss on the reply.
    rlvr  DAPO on graded replies for a judge, or on your items or `matrix`.

    For several GPUs: accelerate launch -m fire_tui train ...
    """
    from importlib.util import find_spec

    from fire_tui.core.errors import InputError, install_command
    from fire_tui.core.text import printable
    from fire_tui.training.data import load_training_data
    from fire_tui.training.folder import TrainingFolder
    from fire_tui.training.recipe import limit_hub_access, read_recipe

    settings = read_recipe(recipe, stage)
    data = load_training_data(stage, source, seed=settings.seed, size=settings.size)
    if Path(base).is_dir():
        base = str(Path(base).resolve())
    folder = TrainingFolder(out, stage, base, settings, data.rows)
    folder.check()
    if missing := [name for name in _EXTRA if find_spec(name) is None]:
        raise InputError(f"Training needs {', '.join(missing)}. Run: {install_command('train')}")

    limit_hub_access(settings)
    from fire_tui.training import stages

    trainer = stages.train(stage, data, base, settings, folder)
    if trainer.is_world_process_zero():
        print(f"Trained for {trainer.state.global_step:,} steps. The model is in {printable(str(out))}")
    return 0
