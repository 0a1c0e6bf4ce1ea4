"""A kernel's cached machine code follows the sources that it depends on, and no others."""

from simstudy.kernels import compile as compiling


def test_a_digest_follows_indirect_imports_and_nothing_else(tmp_path, monkeypatch):
    folder = tmp_path / "simstudy" / "kernels"
    folder.mkdir(parents=True)
    monkeypatch.setattr(compiling, "_ROOT", tmp_path)

    def digest_after_writing(**sources):
        for name, text in sources.items():
            (folder / f"{name}.py").write_text(text)
        compiling.source_digest.cache_clear()
        return compiling.source_digest(folder / "top.py")

    first = digest_after_writing(
        top="from simstudy.kernels import middle",
        middle="from simstudy.kernels.bottom import size",
        bottom="size = 1",
        unrelated="size = 1",
    )
    assert digest_after_writing(unrelated="size = 2") == first
    assert digest_after_writing(bottom="size = 2") != first
