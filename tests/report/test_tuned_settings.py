"""Methods names no default that tuning replaces."""

from simstudy.analysis.models import stated_models
from simstudy.models.catalogue import model_spec
from simstudy.outcomes import Survival


def test_a_setting_of_the_default_grid_is_not_stated_as_used():
    def description(**settings):
        spec = model_spec(Survival, {"kind": "boosting", **settings})
        stored = {"m": spec.model_dump(exclude_none=True)}
        return " ".join(stated_models(stored, {"m": spec.facts("m")}, {})["m"].description)

    assert "depth" in description()
    assert "depth" in description(tune="auto", max_depth=2)
    assert "depth" not in description(tune="auto")
