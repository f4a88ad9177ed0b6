"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DEVICE_HELP = "mock://, rtl://, ftdi://... or serial://..."

DesignFile = Annotated[Path, Argument(metavar="DESIGN", help="A design file.")]
DeviceUrl = Annotated[str, Option("--device", metavar="URL", help=DEVICE_HELP)]
Output = Annotated[Path, Option("--out", "-o", help="The output path.")]
OptionalOutput = Annotated[Path | None, Option("--out", "-o", help="The output path.")]
Force = Annotated[bool, Option("--force", help="Replace an existing output.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Nodes = Annotated[int | None, Option(help="The number of nodes.")]
Seed = Annotated[int | None, Option(min=0, help="Seeds the reservoir's random parts.")]
Split = Annotated[str | None, Option(metavar="train|test", help="The split of a labelled dataset.")]
Limit = Annotated[
    int | None,
    Option(min=1, help="Read only this many inputs; of each class, if sorted."),
]
Ridge = Annotated[float | None, Option(help="By default, chosen on validation data.")]

Column = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Series: an input, by name or number from 1. May be repeated."),
]
Target = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Series: a column to predict; by default, the inputs."),
]
Horizon = Annotated[
    list[int] | None,
    Option(help="Series: steps ahead, 1 by default; below 0, back. May be repeated."),
]
TrainFraction = Annotated[
    float | None, Option(help="Series: the first part, to scale and train on; 0.75 by default.")
]
Decimal = Annotated[
    str | None, Option(metavar=".|,", help="Series: the decimal mark, if the file is ambiguous.")
]
Missing = Annotated[
    str | None,
    Option(metavar="VALUE|nan|none", help="Series: the fill value that marks a missing sample."),
]
Difference = Annotated[
    bool | None,
    Option(help="Series: feed in changes, not values; by default, chosen on validation data."),
]
Basic = Annotated[bool, Option("--basic", help="The board knows only the paper's four commands.")]
Solver = Annotated[
    str | None, Option(help="Series: ridge (the default), rls, ols, qr, fgls-white or fgls-hc4.")
]
Washout = Annotated[int | None, Option(min=0, help="Series: first steps to skip; 100 by default.")]
Task = Annotated[str | None, Option(help="images, sequences or series, if the data is ambiguous.")]
TimeColumn = Annotated[
    list[str] | None,
    Option(
        metavar="NAME", help="The column that contains the time. Repeat it for a date and a time."
    ),
]
Ignore = Annotated[
    list[str] | None, Option(metavar="NAME", help="A column not to read. May be repeated.")
]
Label = Annotated[
    str | None, Option(metavar="NAME|none", help="The column that contains the class labels.")
]
LabelPattern = Annotated[
    str | None,
    Option(metavar="REGEX", help="Take each label from the file's name: the first group, if any."),
]
TargetData = Annotated[
    Path | None,
    Option(help="Series: a second file that contains the targets. The default horizon is then 0."),
]
