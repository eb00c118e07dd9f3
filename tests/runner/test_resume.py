from fire_tui.core.plan import Price
from fire_tui.runner.options import RunOptions
from fire_tui.runner.resume import resumed_plan
from tests.runner.helpers import plan, refusal, resumed, write

A = '[models.a]\nmodel = "vllm/m"\n'


def test_without_config_no_file_is_read():
    write(A + "rpm = 5")
    stored = plan("a")
    write("broken")
    assert resumed_plan(stored, RunOptions()) == (stored, [])


def test_config_changes_limits_place_and_price_and_says_what_it_leaves():
    path = write(A + "temperature = 0.2\ntop_p = 0.5")
    stored = plan("a")
    assert resumed_plan(stored, RunOptions(config=path)) == (stored, [])
    write(
        A + 'temperature = 1\ntop_p = 0.5\nextra_body = {n = 1}\nurl = "h:1"\nrpm = 5\ntpm = 5\n'
        "price = {input = 1, output = 2}\n[run]\nlimit = 3\nconcurrency = 2"
    )
    made, notes = resumed_plan(stored, RunOptions(config=path, tpm=9))
    (a,) = made.models
    assert (a.urls, a.rpm, a.tpm, a.concurrency, a.price) == (("http://h:1/v1",), 5, 9, 2, Price(1, 2))
    assert (a.sampling, made.limit) == (stored.models[0].sampling, None)
    assert notes == [
        "The run keeps the limit that it began with, whatever fire.toml says.",
        "a keeps the temperature, extra_body.n that it began with, whatever fire.toml says.",
        "To use the new settings, start a new run.",
    ]


def test_an_alias_that_changed_or_went_is_not_moved():
    path = write(A)
    stored = plan("a")
    write(A.replace("/m", "/n"))
    assert "is vllm/n, but this run asks vllm/m" in refusal(resumed, stored, config=path)
    write("")
    assert resumed_plan(stored, RunOptions(config=path)) == (stored, ["fire.toml has no [models.a]."])
    write('[providers.vllm]\nurl = "h:1"')
    assert "has no [models.a]" in refusal(resumed, stored, config=path)


def test_same_model_lasts_until_a_new_address_is_given():
    stored = plan("vllm/m", url=("h:1", "h:2"), same_model=True)
    later = [{}, {"url": ("h:1",)}, {"url": ("h:3",)}, {"url": ("h:3",), "same_model": True}]
    assert [resumed(stored, **given).models[0].same_model for given in later] == [True, True, False, True]


def test_the_key_and_headers_of_the_old_address_stay_behind():
    path = write(A + 'url = "h:1"\nkey_env = "OLD"\nheaders = {X-Key = "${OLD}"}')
    stored = plan("a")
    write(A + 'url = "g:1"')
    (a,) = resumed(stored, config=path).models
    assert (a.urls, a.key_env, a.headers) == (("http://g:1/v1",), "VLLM_API_KEY", {})
