import pytest

from gemrec import SettingsError
from gemrec.presets import PRESETS
from gemrec.settings import resolve


def test_a_file_overrides_the_preset_and_set_overrides_the_file(tmp_path):
    file = tmp_path / "settings.toml"
    file.write_text("\ufeffseed = 3\n[model]\nwidth = 48\nlayers = 4\n", encoding="utf-8")
    settings = resolve("smoke", file, ["model.layers = 5"])
    assert (settings.seed, settings.model.width, settings.model.layers) == (3, 48, 5)
    assert settings.model.feed_forward == PRESETS["smoke"]["model"]["feed_forward"]


@pytest.mark.parametrize("typed", ["0,0.5,2", "[0, .5, 2]", "[0, 0.5, 2]", "0, 0.5, 2,"])
def test_a_list_is_read_as_people_type_it(typed):
    assert resolve(overrides=[f"sweep.lambdas={typed}"]).sweep.lambdas == (0, 0.5, 2)


def test_text_stays_text_and_flags_take_any_case():
    settings = resolve("paper", overrides=["data.columns.user=007", "market.enabled=FALSE"])
    assert (settings.data.columns.user, settings.market.enabled) == ("007", False)
    assert resolve("paper", overrides=["train.steps=None"]).train.steps is None


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["train.epoch=3"], r"Did you mean train\.epochs\?"),
        (["seed.x=1"], "Unknown setting 'seed.x'"),
        (["seed"], "Expected KEY=VALUE"),
        (["train.epochs=0"], r"train\.epochs: .* greater than or equal to 1"),
        (["train.learning_rate=nan"], r"train\.learning_rate"),
        (["model.backbone=gpt"], "'compact' or 't5'"),
        (["sweep.lambdas=1,-1"], "between 0 and 1000"),
        (["target.ad_rate=8"], r"target\.ad_rate"),
        (["target.ad_rate=0.1", "target.ndcg_loss=0.1"], "not both"),
        (["auction.search=beam", "auction.pricing=critical"], "needs exact search"),
        (["version=2"], "version"),
    ],
)
def test_a_bad_setting_gets_one_line(overrides, message):
    with pytest.raises(SettingsError, match=message) as refused:
        resolve(overrides=overrides)
    assert "\n" not in str(refused.value)
