"""The command that an editor starts."""

import signal
from typing import Annotated

import typer
from typer import Context, Option

app = typer.Typer()


@app.command()
def lsp(
    context: Context,
    _: Annotated[bool, Option("--stdio", help="Changes nothing. Some editors pass it to every server.")] = False,
) -> None:
    """Serve an editor, on standard input and output."""
    from onceql.lsp.features import serve

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)  # it has nothing to clean up, and would wait for one more line of input
    serve(context.obj.environment)
