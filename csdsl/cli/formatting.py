"""The command that lays specs out."""

import click

from csdsl.cli import exit_codes, options
from csdsl.cli.terminal import print_errors, print_text
from csdsl.diagnostics import CsdslError, printable


@click.command("format")
@click.argument("specs", type=options.FILE, nargs=-1, required=True)
@click.option(
    "--check", is_flag=True, help="Change nothing: name the files that would change, and exit with 1."
)
def format_specs(specs: tuple[str, ...], check: bool) -> int:
    """Lay specs out in the one style, in place.

    Example: csdsl format city.cs
    """
    from csdsl.language.formatting.rewriting import format_file

    has_failed = has_changed = False
    for spec in dict.fromkeys(specs):
        try:
            if format_file(spec, write=not check):
                has_changed = True
                print_text(printable(f"{spec} is not formatted." if check else f"Formatted {spec}."))
        except CsdslError as failure:  # One bad file does not hold up the others.
            has_failed = True
            print_errors(failure, as_json=False)
    if has_failed:
        return exit_codes.BAD_INPUT
    return exit_codes.ANSWER_IS_NO if check and has_changed else exit_codes.DONE
