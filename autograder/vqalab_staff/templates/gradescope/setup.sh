#!/usr/bin/env bash
# Gradescope runs this once, as root, when it builds the image.
set -euo pipefail
cd "${AUTOGRADER:-/autograder}"
umask 022

if ! python3 -c 'import ctypes, ensurepip; ctypes.CDLL("libseccomp.so.2")' 2>/dev/null; then
  apt-get update -q
  DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends python3-venv libseccomp2
fi

# The environment holds only what students have anyway. The hidden suite stays in source/.
python3 -m venv venv
install=(venv/bin/pip install -q --no-cache-dir -c source/public/constraints.txt)
"${install[@]}" --no-deps --index-url "${TORCH_INDEX:-https://download.pytorch.org/whl/cpu}" torch
"${install[@]}" source/public/

# Make the data now, so that no submission has to.
cd source
VQALAB_CACHE="$PWD/cache" ../venv/bin/python -c '
from vqalab.engine.facade import load_course, public_suite
public_suite().prepare(load_course())'
chmod -R go= .
