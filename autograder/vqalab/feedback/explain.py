"""Another name for `vqalab.grading.diagnosis.explain`."""

from vqalab.grading.diagnosis.evidence import numbers as numbers
from vqalab.grading.diagnosis.explain import *  # noqa: F403
