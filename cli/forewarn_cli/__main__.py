from forewarn_cli.main import run

run()
