"""Where the public data and reference outputs lie, which may not be redistributed."""

import os
from pathlib import Path

SHARED = Path(os.environ.get("SGIMME_SHARED", Path(__file__).parents[2] / "shared"))
