"""The three stages, through the command. Those marked slow train a tiny random model."""

import json
import subprocess
import sys
from pathlib import Path
from statistics import mean

import pytest
from filelock import FileLock

from fire_tui.cli.main import fire_tui
from fire_tui.core.errors import FireError, InputError
from fire_tui.training.recipe import read_recipe

EXAMPLES = Path(__file__).parents[2] / "examples" / "training"
TEXT = "rates rise bonds fall " * 8
FAST = {"steps": 12, "batch_size": 2, "accumulate": 1, "learning_rate": 0.01, "warmup": 0}
SAMPLED = {"steps": 12, "batch_size": 16, "max_tokens": 4, "learning_rate": 0.003, "updates": 1}


@pytest.fixture(scope="module")
def tiny():
    pytest.importorskip("trl")
    from tests.training import tiny

    return tiny


@pytest.fixture(scope="module")
def base(tiny, tmp_path_factory):
    return tiny.make(tmp_path_factory.mktemp("base"))


def jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def chat(question, reply, **more):
    return {
        "messages": [{"role": "user", "content": question}, {"role": "assistant", "content": reply}],
        **more,
    }


def corpus(folder):
    return jsonl(folder / "corpus.jsonl", [{"text": TEXT + "cash " * count} for count in range(8)])


def chats(folder, *replies):
    rows = [chat("rates " * count, reply) for count in range(1, 5) for reply in replies]
    return jsonl(folder / "chats.jsonl", rows)


def command(stage, data, base, out, **settings):
    recipe = out.with_suffix(".toml")
    lines = [f"{key} = {json.dumps(value)}" for key, value in (FAST | settings).items()]
    recipe.write_text("\n".join([f"[{stage}]", *lines]))
    return list(map(str, ["train", stage, data, "--base", base, "--out", out, "--recipe", recipe]))


def train(stage, data, base, out, **settings):
    assert fire_tui.main(command(stage, data, base, out, **settings), standalone_mode=False) == 0
    return out


def logged(out, key):
    history = json.loads((out / "trainer_state.json").read_text())["log_history"]
    return [step[key] for step in history if key in step]


@pytest.mark.parametrize("name", ["judge-32b", "judge-small", "finance-36b", "finance-small"])
def test_example_recipes_are_read(name):
    assert read_recipe(EXAMPLES / f"{name}.toml", "rlvr").clip_high == 0.28


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[sft]\nlearning_rte = 1", "sft.learning_rte is not known. Did you mean learning_rate?"),
        ("[sft]\n[rlvr]\nsample = 4", "Did you mean samples?"),
        ("[SFT]", "Did you mean sft?"),
        ("[cpt]", "has no [sft] table"),
        ("sft = 1", "must be a table"),
        ("[sft]\nsteps = 0", "sft.steps"),
        ("[sft]\nlearning_rate = nan", "sft.learning_rate"),
        ("[sft]\nlearning_rate = inf", "finite"),
        ("[sft]\nsteps = 2\nepochs = 2", "both steps and epochs"),
        ("[sft", "not valid TOML"),
    ],
)
def test_a_bad_recipe_is_explained(tmp_path, text, said):
    (tmp_path / "r.toml").write_text(text, encoding="utf-8-sig")
    with pytest.raises(InputError) as raised:
        read_recipe(tmp_path / "r.toml", "sft")
    assert said in str(raised.value)
    assert "r.toml" in str(raised.value)


@pytest.mark.parametrize(("file", "said"), [("config.json", "holds a model"), ("notes.txt", "other files")])
def test_a_used_folder_is_left_alone(tmp_path, file, said):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / file).write_text("mine")
    with pytest.raises(InputError, match=said):
        train("cpt", corpus(tmp_path), tmp_path / "base", tmp_path / "out")
    assert [each.read_text() for each in (tmp_path / "out").iterdir()] == ["mine"]


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "trl", None)
    with pytest.raises(InputError, match=r'trl.*pip install .*"trl'):
        train("cpt", corpus(tmp_path), tmp_path / "base", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize("rank", [0, 4])
def test_cpt_anneals_and_the_kl_term_holds_it_near_its_base(tiny, base, tmp_path, rank):
    data, settings = corpus(tmp_path), {"max_length": 16, "lora_rank": rank}
    free = train("cpt", data, base, tmp_path / "free", kl_weight=0, **settings)
    held = train("cpt", data, base, tmp_path / "held", kl_weight=40, **settings)
    assert 0 < tiny.drift(base, held, TEXT) < tiny.drift(base, free, TEXT) / 2
    assert logged(free, "loss")[-1] < logged(free, "loss")[0] - 0.1
    assert logged(held, "kl")[0] == pytest.approx(0, abs=1e-6)
    assert logged(held, "kl")[-1] > 1e-3
    assert logged(held, "loss")[0] == pytest.approx(logged(free, "loss")[0], abs=1e-4)
    rates = logged(held, "learning_rate")
    assert rates == sorted(rates, reverse=True)
    assert rates[0] == 0.01
    assert 0.001 <= rates[-1] < 0.0015


@pytest.mark.slow
def test_the_kl_term_does_not_depend_on_how_a_step_is_split(base, tmp_path):
    data, settings = corpus(tmp_path), {"max_length": 16, "kl_weight": 4, "steps": 4}
    whole = train("cpt", data, base, tmp_path / "whole", batch_size=4, **settings)
    split = train("cpt", data, base, tmp_path / "split", batch_size=1, accumulate=4, **settings)
    assert logged(split, "loss") == pytest.approx(logged(whole, "loss"), abs=1e-3)


@pytest.mark.slow
def test_cpt_keeps_the_end_of_a_long_document(base, tmp_path):
    data = jsonl(tmp_path / "long.jsonl", [{"text": "rates " * 63}])
    out = train("cpt", data, base, tmp_path / "out", max_length=8, steps=4, kl_weight=0)
    assert logged(out, "epoch")[-1] == 1
    assert logged(out, "num_tokens")[-1] == 64


@pytest.mark.slow
def test_sft_learns_from_the_reply_alone(tiny, base, tmp_path):
    data = jsonl(tmp_path / "one.jsonl", [chat("rates rise", "bonds fall")])
    out = train("sft", data, base, tmp_path / "out")
    tokens, predicted = tiny.log_probabilities(base, "user rates rise <end> assistant bonds fall <end>")
    on_reply = -mean(predicted[at - 1, tokens[at]].item() for at in (5, 6, 7))
    assert logged(out, "loss")[0] == pytest.approx(on_reply, abs=1e-4)
    assert logged(out, "loss")[-1] < on_reply / 2
    assert json.loads((out / "config.json").read_text())["use_cache"]


@pytest.mark.slow
def test_lora_is_merged_into_the_linear_layers(tiny, base, tmp_path):
    out = train("sft", chats(tmp_path, "bonds fall"), base, tmp_path / "out", lora_rank=4)
    before, after = tiny.weights(base), tiny.weights(out)
    changed = {name for name in before if not before[name].equal(after[name])}
    assert changed == {name for name in before if "_proj" in name}
    assert not (out / "adapter_config.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stage", "settings", "said"),
    [
        ("sft", {"max_length": 9}, "2 of 4 rows are longer .* Raise it to 11"),
        ("sft", {"trl.weight_decy": 1}, "Did you mean weight_decay"),
        ("sft", {"trl.max_length": 4}, "set by fire-tui"),
        ("sft", {"trl.optim": "nothing"}, "TRL refuses"),
        ("rlvr", {"samples": 3}, "TRL refuses"),
        ("rlvr", {"batch_size": 16, "size": 1}, "takes 2 prompts and the data has 1"),
    ],
)
def test_what_cannot_be_trained_is_refused_before_anything_is_written(base, tmp_path, stage, settings, said):
    data = "matrix" if stage == "rlvr" else chats(tmp_path, "bonds fall cash")
    with pytest.raises(InputError, match=said):
        train(stage, data, base, tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_base_with_no_chat_template_borrows_one(tiny, base, tmp_path):
    bare, data = tiny.make(tmp_path / "bare"), chats(tmp_path, "bonds fall")
    (bare / "chat_template.jinja").unlink()
    with pytest.raises(InputError, match="has no chat template"):
        train("sft", data, bare, tmp_path / "out")
    out = train("sft", data, bare, tmp_path / "out", steps=1, chat_template_from=str(base))
    assert (out / "chat_template.jinja").read_text() == tiny.TEMPLATE


@pytest.mark.slow
def test_rlvr_resumes_between_two_updates_on_one_batch(base, tmp_path, capsys):
    settings = {"size": 4, "steps": 4, "samples": 2, "max_tokens": 2, "save_every": 1, "lora_rank": 4}
    out = train("rlvr", "matrix", base, tmp_path / "out", **settings)
    (out / "config.json").unlink()
    (out / "checkpoints" / "checkpoint-4" / "trainer_state.json").unlink()
    train("rlvr", "matrix", base, out, **settings)
    assert "Resuming from checkpoint-3." in capsys.readouterr().out
    assert len(logged(out, "loss")) == 4


@pytest.mark.slow
def test_a_kernel_that_a_model_names_is_not_fetched(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    config = tiny.make(tmp_path / "base") / "config.json"
    named = {"attn_implementation": "kernels-community/flash-attn2"}
    config.write_text(json.dumps(json.loads(config.read_text()) | named))
    out = train("sft", chats(tmp_path, "bonds"), config.parent, tmp_path / "out", steps=2, lora_rank=2)
    assert len(logged(out, "loss")) == 2
    assert "kernels-community" not in (out / "config.json").read_text()


@pytest.mark.slow
def test_a_folder_that_is_no_model_is_explained(tiny, tmp_path):
    with pytest.raises(InputError, match="cannot be loaded"):
        train("cpt", corpus(tmp_path), tmp_path, tmp_path / "out")


@pytest.mark.slow
def test_a_training_that_diverges_saves_no_model(base, tmp_path):
    with pytest.raises(FireError, match="not a number"):
        train("sft", chats(tmp_path, "bonds"), base, tmp_path / "out", learning_rate=1e30)
    assert not (tmp_path / "out" / "config.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("stage", "rank"), [("cpt", 0), ("cpt", 4), ("sft", 0), ("sft", 4)])
def test_resuming_gives_the_weights_of_an_unbroken_run(
    tiny, base, tmp_path, monkeypatch, capsys, stage, rank
):
    data = corpus(tmp_path) if stage == "cpt" else chats(tmp_path, "bonds fall", "cash waits")
    settings = {"lora_rank": rank, "save_every": 3, "steps": 9, "max_length": 16}
    unbroken = train(stage, data, base, tmp_path / "unbroken", **settings)
    out = tmp_path / "out"

    def interrupt(self, args, state, control, **_):
        if state.global_step == 7:
            raise InputError("stopped")

    with monkeypatch.context() as patch:
        patch.setattr("transformers.TrainerCallback.on_step_end", interrupt)
        with pytest.raises(InputError, match="stopped"):
            train(stage, data, base, out, **settings)
    (out / "checkpoints" / "checkpoint-6" / "trainer_state.json").write_text('{"global_st')
    with pytest.raises(InputError, match="differs in learning_rate"):
        train(stage, data, base, out, **settings, learning_rate=0.5)
    train(stage, data, base, out, **settings)
    assert "Resuming from checkpoint-3." in capsys.readouterr().out
    assert tiny.distance(out, unbroken) < 1e-5 < 1e-3 < tiny.distance(out, base)
    with pytest.raises(InputError, match="already holds a model"):
        train(stage, data, base, out, **settings)


@pytest.mark.slow
def test_a_judge_moves_towards_peoples_grades_with_no_kl_or_length_penalty(tiny, base, tmp_path):
    torn = train("sft", chats(tmp_path, *tiny.VERDICTS.values()), base, tmp_path / "torn", steps=24)
    rows = [chat("rates " * count, tiny.VERDICTS[5], grade=5, label_by="person") for count in range(1, 5)]
    data = jsonl(tmp_path / "train.jsonl", rows)
    out = train("rlvr", data, torn, tmp_path / "judge", **SAMPLED)
    rewards = logged(out, "reward")
    assert mean(rewards[-3:]) > mean(rewards[:3]) + 0.1
    history = (out / "trainer_state.json").read_text()
    assert "overlong" not in history
    assert not logged(out, "kl")
    with pytest.raises(InputError, match="no KL term"):
        train("rlvr", data, torn, tmp_path / "other", **SAMPLED, **{"trl.beta": 0.1})


@pytest.mark.slow
def test_the_three_stages_chain_and_right_answers_grow(tiny, base, tmp_path):
    cpt = train("cpt", corpus(tmp_path), base, tmp_path / "cpt", max_length=16, lora_rank=4)
    sft = train("sft", chats(tmp_path, *tiny.ANSWERS.values()), cpt, tmp_path / "sft", steps=24)
    items = [
        {"question": f"Which is cash {at}?", "options": ["Land", "Coin"], "answer": "B"} for at in range(4)
    ]
    settings = SAMPLED | {"updates": 2, "steps": 20, "overlong_share": 0.5}
    out = train("rlvr", jsonl(tmp_path / "items.jsonl", items), sft, tmp_path / "rlvr", **settings)
    rewards = logged(out, "reward")
    assert mean(rewards[-3:]) > rewards[0] + 0.2
    assert logged(out, "rewards/soft_overlong_punishment_reward/mean")
    assert min(tiny.distance(*pair) for pair in [(base, cpt), (cpt, sft), (sft, out)]) > 1e-3


@pytest.mark.slow
def test_rlvr_says_when_it_learned_nothing(tiny, base, tmp_path, capsys):
    out = train("rlvr", "matrix", base, tmp_path / "out", size=2, steps=1, samples=2, max_tokens=1)
    assert "learned nothing" in capsys.readouterr().err
    assert tiny.distance(base, out) == 0


@pytest.mark.slow
def test_two_trainings_cannot_share_a_folder(base, tmp_path):
    with FileLock(tmp_path / "out" / "checkpoints" / "lock"), pytest.raises(InputError, match="Another"):
        train("cpt", corpus(tmp_path), base, tmp_path / "out")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface as Linux does")
def test_two_processes_train_what_one_does(tiny, base, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    data, settings = corpus(tmp_path), {"max_length": 16, "kl_weight": 4, "steps": 4, "lora_rank": 4}
    one = train("cpt", data, base, tmp_path / "one", batch_size=4, **settings)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    arguments = command("cpt", data, base, tmp_path / "two", batch_size=2, **settings)
    subprocess.run([*launcher, "--nproc-per-node=2", "-m", "fire_tui", *arguments], check=True, timeout=300)
    assert logged(tmp_path / "two", "loss") == pytest.approx(logged(one, "loss"), abs=1e-3)
    assert tiny.distance(tmp_path / "two", one) < 1e-3


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface as Linux does")
def test_two_processes_replace_prompts_whose_replies_they_share(tiny, base, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    sft = train("sft", chats(tmp_path, *tiny.ANSWERS.values()), base, tmp_path / "sft", steps=24)
    items = [{"question": "rates " * at, "options": ["Land", "Coin"], "answer": "B"} for at in range(1, 7)]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    settings = {"steps": 6, "batch_size": 3, "samples": 2, "max_tokens": 4, "learning_rate": 1e-5}
    arguments = command("rlvr", jsonl(tmp_path / "items.jsonl", items), sft, tmp_path / "two", **settings)
    subprocess.run([*launcher, "--nproc-per-node=2", "-m", "fire_tui", *arguments], check=True, timeout=300)
    assert 0 < max(logged(tmp_path / "two", "resampling/rounds")) <= 3
    left, drawn = (
        mean(logged(tmp_path / "two", key)) for key in ("resampling/frac_no_gradient", "frac_reward_zero_std")
    )
    assert left < drawn
