"""rclab doctor, rclab calibrate"""

import textwrap
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from rclab_hw.cli.build import BoardName
from rclab_hw.cli.options import DEVICE_HELP, Force, Json, Output
from rclab_hw.cli.output import print_report
from rclab_hw.errors import UsageError
from rclab_hw.support.files import validate_output_path
from rclab_hw.support.printable import escape_unprintable

commands = typer.Typer()

OptionalDeviceUrl = Annotated[str | None, Option("--device", metavar="URL", help=DEVICE_HELP)]


@commands.command()
def doctor(
    device: OptionalDeviceUrl = None, board: BoardName = "de2-115", as_json: Json = False
) -> None:
    """Check tools and adapters; with --device, test that board too."""
    from rclab_hw.bring_up.doctor import diagnose

    diagnosis = diagnose(device, board)
    if as_json:
        print_report(diagnosis.report(), as_json)
    else:
        for finding in diagnosis.findings:
            label = f"{finding.status:<9}{finding.subject:<14}"
            lines = textwrap.wrap(
                escape_unprintable(finding.text), 77, break_long_words=False, break_on_hyphens=False
            )
            print(label + f"\n{' ' * len(label)}".join(lines))
    if not diagnosis.healthy:
        raise typer.Exit(1)


@commands.command()
def calibrate(
    device: OptionalDeviceUrl = None,
    out: Output = Path("calibration.json"),
    write_design: Annotated[
        Path | None, Option(help="Only write the calibration design to this path.")
    ] = None,
    nodes: Annotated[int, Option(help="The number of oscillators in that design.")] = 768,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Measure a board's delays and jitter, for mock:// to use."""
    from urllib.parse import quote

    from rclab_hw.bring_up import calibration

    if write_design and not device:
        calibration.create_calibration_design(nodes).save(write_design, force=force)
        next_steps = "rclab build it, rclab flash it, then rclab calibrate --device URL"
        print_report({"design": str(write_design), "nodes": nodes, "next": next_steps}, as_json)
    elif device and not write_design:
        validate_output_path(out, force)
        result = calibration.calibrate(device, nodes=nodes)
        result.physics.save(out, force=force)
        calibrated_url = f"mock://?calibration={quote(out.as_posix())}"
        print_report(result.report() | {"calibration": str(out), "use": calibrated_url}, as_json)
    else:
        raise UsageError(
            "Specify exactly one of --write-design FILE and, once that design is flashed, "
            "--device URL."
        )
