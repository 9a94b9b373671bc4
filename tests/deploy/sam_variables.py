"""Prints the variables that `sam local invoke --env-vars FILE` would give each function.

Run with SAM's own Python, in a built project.
"""

import json
import sys
from pathlib import Path

from samcli.lib.providers.sam_function_provider import SamFunctionProvider
from samcli.lib.providers.sam_stack_provider import SamLocalStackProvider
from samcli.local.lambdafn.env_vars import EnvironmentVariables

overrides = json.loads(Path(sys.argv[1]).read_text("utf-8"))["Parameters"]
stacks, _ = SamLocalStackProvider.get_stacks(".aws-sam/build/template.yaml")
variables = {
    function.name: EnvironmentVariables(
        function.name,
        function.memory,
        function.timeout,
        function.handler,
        variables=function.environment["Variables"],
        override_values=overrides,
    ).resolve()
    for function in SamFunctionProvider(stacks).get_all()
}
print(json.dumps(variables))
