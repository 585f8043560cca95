import os
from pathlib import Path

import click
from click.shell_completion import get_completion_class

_SHELLS = ("bash", "zsh", "fish")


@click.command()
@click.argument("shell", type=click.Choice(_SHELLS), required=False)
@click.pass_context
def completion(context: click.Context, shell: str | None) -> None:
    """Print the script that makes Tab complete commands and options.

    The shell defaults to your login shell. Put its line into ~/.bashrc, ~/.zshrc (after compinit)
    or ~/.config/fish/config.fish:

    \b
    eval "$(hushmeter completion bash)"
    eval "$(hushmeter completion zsh)"
    hushmeter completion fish | source
    """
    shell = shell or Path(os.environ.get("SHELL", "")).name
    script = get_completion_class(shell)
    if shell not in _SHELLS or script is None:
        raise click.UsageError(f"name your shell: one of {', '.join(_SHELLS)}.")
    click.echo(script(context.find_root().command, {}, "hushmeter", "_HUSHMETER_COMPLETE").source())
