"""Runs the pinned SAM CLI, cut off from the user's AWS account and from the network."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SAM = ROOT / "build/sam/bin/sam"
LAMBDA_PYTHON = ROOT / "build/emulator/bin/python3.13"
REGION = "us-east-1"


def environment(**more: str) -> dict[str, str]:
    """This process's variables, with dummy AWS settings in place of the user's."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    return kept | {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1,localhost",
        "SAM_CLI_TELEMETRY": "0",
        **more,
    }


def sam(*arguments: str, folder: Path = ROOT, **variables: str) -> int:
    # SAM looks for a newer release unless its state says that it has just done so.
    state = ROOT / "build/sam/state"
    state.mkdir(exist_ok=True)
    (state / "metadata.json").write_text(
        json.dumps({"telemetryEnabled": False, "lastVersionCheck": time.time()})
    )
    variables = environment(__SAM_CLI_APP_DIR=str(state), **variables)
    return subprocess.call([SAM, *arguments], cwd=folder, env=variables, stdin=subprocess.DEVNULL)


if __name__ == "__main__":
    sys.exit(sam(*sys.argv[1:]))
