import click

from examples.commands import Commands
from examples.faces import steps
from examples.faces.demo import demo


@click.group(cls=Commands, commands=[demo, *steps.IN_ORDER])
def main() -> None:
    """Match an encrypted face against encrypted templates. Only the user learns the outcome.

    \b
    python -m examples.faces demo
    """


if __name__ == "__main__":
    main(prog_name="python -m examples.faces")
