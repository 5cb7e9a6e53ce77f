"""A matplotlib figure as a file's bytes, for notebooks and for experiments."""

import io

from matplotlib.figure import Figure


def png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    return file.getvalue()
