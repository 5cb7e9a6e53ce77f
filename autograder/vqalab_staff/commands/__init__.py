"""The commands of `vqalab-staff`, and the arguments that they share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Grades = Annotated[Path, Argument(metavar="DIR", help="The folder that `grade --out` named.")]
Student = Annotated[str, Argument(metavar="STUDENT", help="An id, or words of the name.")]
By = Annotated[
    str | None,
    Option(metavar="NAME", help="Who decides.", show_default="$VQALAB_TA, else your login"),
]
Yes = Annotated[bool, Option("--yes", help="Go on, where the command stopped to ask.")]
Unconfined = Annotated[
    bool,
    Option(
        "--unconfined",
        help="Run students' code also where it cannot be confined. Only for code that you trust.",
    ),
]
InPart = Annotated[
    bool, Option("--yes", help="Take the part that -k or --no-training chose for the assignment.")
]
Reason = Annotated[
    str, Option(help="Why. It is kept with the grades; the student does not see it.")
]
Target = Annotated[Path, Argument(metavar="OUT", help="A new .zip or folder.")]
CourseOption = Annotated[
    Path | None,
    Option("--course", help="A course.toml, its folder, or an installed course's name."),
]
Alone = Annotated[bool, Option("--alone", help="For this student, and not for their group.")]
