"""Every public name is documented in full, and is on the reference page."""

import inspect
import runpy

import pytest
from helpers import ROOT

GENERATOR = runpy.run_path(str(ROOT / "scripts" / "reference.py"))
PAGE = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("module", GENERATOR["MODULES"])
def test_every_public_name_is_documented(module):
    for name, documented in GENERATOR["public"](module).items():
        sections = GENERATOR["sections"](documented)
        assert ">>>" in sections.get("Examples", ""), name
        assert f"### {name}\n" in PAGE, f"{name}: run scripts/reference"
        if inspect.isfunction(documented):
            assert "Returns" in sections, name
            for parameter in inspect.signature(documented).parameters:
                assert parameter in sections["Parameters"], f"{name}: {parameter}"
