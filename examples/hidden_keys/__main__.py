from examples.hidden_keys.cli import main

main(prog_name="python -m examples.hidden_keys")
