"""`vqalab experiment`. torch and matplotlib are imported only when it runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vqalab.engine.reading.submission import usual_work
from vqalab.errors import UsageError
from vqalab.visual_qa.photos import BACKBONE, PHOTOS


def experiment(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME", help="Experiments to run, or all. Omit to list them."),
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option("--from", help="A folder, a .py file or a notebook. By default, your work."),
    ] = None,
    device: Annotated[str, typer.Option(help="Where to train, such as cpu or cuda.")] = "cpu",
    out: Annotated[Path, typer.Option(help="The folder for CSV files and figures.")] = Path(
        "build/experiments"
    ),
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Average this many trainings.")] = 1,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Train for at most this many steps: a quick look.")
    ] = None,
    split: Annotated[
        str, typer.Option(help="The scenes to score on: validation to choose, test to report.")
    ] = "test",
    data: Annotated[
        Path | None,
        typer.Option(help="For photos: a folder with DAQUAR, VQA v2, or images and a CSV."),
    ] = None,
    subset: Annotated[
        int | None, typer.Option(min=3, help="For photos: use only this many images.")
    ] = None,
    backbone: Annotated[
        str, typer.Option(help="For photos: an image model on the Hugging Face hub, or its folder.")
    ] = BACKBONE,
) -> None:
    """Train models from your own parts; print a table, and write CSV and figures.

    A model trained on the drawings is reused while its parts and settings are unchanged.

    Example: vqalab experiment vqa dialog --seeds 3

    Example: vqalab experiment photos --data daquar
    """
    from vqalab.experiments import runner

    if PHOTOS not in (names or ()) and (data or subset or backbone != BACKBONE):
        raise UsageError(f"--data, --subset and --backbone are for `vqalab experiment {PHOTOS}`.")
    if not names:
        runner.list_experiments()
        return
    source = source or usual_work()
    settings: dict[str, Any] = {"device": device, "seeds": seeds, "steps": steps, "split": split}
    if PHOTOS not in names:
        runner.run(names, source, out, **settings)
    elif len(names) > 1 or data is None:
        raise UsageError(
            f"Run {PHOTOS} by itself, with the folder that holds images and questions: "
            f"vqalab experiment {PHOTOS} --data DIR"
        )
    else:
        from vqalab.experiments.photos import run

        run(data, source, out, subset=subset, backbone=backbone, **settings)
