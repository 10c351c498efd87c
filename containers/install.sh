#!/bin/sh
# Install the project in /source, with the pinned packages, in /opt/bids-sgimme.
set -eu
python3 -m venv /opt/bids-sgimme
PATH=/opt/bids-sgimme/bin:$PATH
pip install --no-cache-dir --no-compile --no-deps \
    --requirement /source/containers/requirements.txt
pip install --no-cache-dir --no-compile --no-deps /source
pip check
find /opt/bids-sgimme -type d -name tests -prune -exec rm -r {} +
# Nothing can be compiled into a read-only image later.
SGIMME_KERNELS=/opt/bids-sgimme/kernels sgimme compile
python -m compileall -q -j 0 /opt/bids-sgimme/lib
