"""From a hand-in to verdicts: workers, versions, gates and projects."""
