"""The two recipes' settings. The command line imports this, so it stays free of torch."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

RecipeName = Literal["default", "paper"]
ALEXNET = "alexnet"


@dataclass(frozen=True)
class Settings:
    recipe: RecipeName
    backbone: str
    input_px: int
    weights: Path | None = None
    frozen_stages: int = 0
    """This and the epochs belong to the paper's recipe. The paper gives no numbers for them."""
    cnn_epochs: int = 10
    lstm_epochs: int = 20

    @property
    def framing(self) -> Literal["plant", "pot"]:
        return "pot" if self.recipe == "paper" else "plant"

    def changed(self, **options: Any) -> "Settings":
        """With those options that were given."""
        return replace(self, **{name: value for name, value in options.items() if value is not None})


PRESETS: dict[RecipeName, Settings] = {
    "default": Settings("default", "mobilenetv4_conv_small.e2400_r224_in1k", 128),
    "paper": Settings("paper", ALEXNET, 224),
}
