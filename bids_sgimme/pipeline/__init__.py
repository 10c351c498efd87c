"""What runs when, and the nipype graphs that run it. No science lives here."""

import os

# nipype would otherwise ask a server for its latest version.
os.environ["NIPYPE_NO_ET"] = "1"
