"""rclab design: one subcommand for each reservoir kind, derived from its options model."""

from inspect import Parameter, Signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup
from typer.main import get_command

from rclab_hw.cli.options import Force, Json, Output
from rclab_hw.cli.output import print_report

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo


class _KindGroup(TyperGroup):
    """Creates subcommands on demand, so that `rclab --help` imports no backend."""

    def list_commands(self, ctx: Any) -> list[str]:
        from rclab_hw.reservoirs import KINDS

        return list(KINDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        from rclab_hw.reservoirs import KINDS

        return get_command(_create_kind_app(cmd_name)) if cmd_name in KINDS else None


commands = typer.Typer(
    name="design", help="Write a design file.", no_args_is_help=True, cls=_KindGroup
)


def _create_kind_app(kind: str) -> typer.Typer:
    from rclab_hw.reservoirs import KINDS, create_design

    def write_design(out: Path, force: bool, as_json: bool, **options: Any) -> None:
        design = create_design(kind, options)
        design.save(out, force=force)
        print_report({"design": str(out)} | design.summary(), as_json)

    backend = KINDS[kind]
    preset_help = f"One of {', '.join(backend.get_presets())}."
    parameters = [Parameter("out", Parameter.KEYWORD_ONLY, annotation=Output)]
    for name, field in backend.options_type.model_fields.items():
        help_text = preset_help if name == "preset" else field.description
        parameters.append(_create_parameter(name, field, help_text))
    parameters += [
        Parameter("force", Parameter.KEYWORD_ONLY, default=False, annotation=Force),
        Parameter("as_json", Parameter.KEYWORD_ONLY, default=False, annotation=Json),
    ]
    # Typer reads a command's options from the signature and annotations of its function.
    write_design.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    write_design.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(kind, help=backend.description)(write_design)
    return app


def _create_parameter(name: str, field: "FieldInfo", help_text: str | None) -> Parameter:
    """Convert a field of an options model to a command-line option."""
    flag = "--" + name.replace("_", "-")
    default = (
        Parameter.empty if field.is_required() else field.get_default(call_default_factory=True)
    )
    if default is True:
        flag = f"{flag}/--no-{flag[2:]}"
    annotation = Annotated[field.annotation, typer.Option(flag, help=help_text)]  # type: ignore[name-defined]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
