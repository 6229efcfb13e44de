"""What a run was: its command and its config, in the forms that are shown and compared."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tuiwatch.core.masking import mask_command, mask_config
from tuiwatch.state.command_line import parse_command, variables_of
from tuiwatch.state.run_settings import ARGUMENTS, SCRIPT, file_key, flatten, variable_key

_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?P<fraction>(?:\.\d+)?(?:e[-+]\d\d)?)")


class RunDescription(NamedTuple):
    """`Run` explains each field. None of them holds a secret."""

    command: tuple[str, ...]
    config: dict[str, Any]
    settings: dict[str, Any]


def describe_run(
    command: Sequence[str], own_config: dict[str, Any], config_digests: Mapping[str, str]
) -> RunDescription:
    masked = mask_command(command)
    script, flags, arguments = parse_command(masked)
    own = mask_config(own_config)
    own_settings = {key: _as_number(value) for key, value in flatten(own).items()}
    flags = {key: value for key, value in flags.items() if key not in own_settings}
    settings = flags | own_settings
    settings |= {variable_key(name): value for name, value in variables_of(masked).items()}
    settings |= {file_key(path): digest for path, digest in config_digests.items()}
    if arguments:
        settings[ARGUMENTS] = " ".join(arguments)
    if script:
        settings[SCRIPT] = script.removeprefix("./")
    return RunDescription(masked, flags | own, settings)


def command_settings(command: Sequence[str]) -> dict[str, Any]:
    """The settings that a command gives by itself."""
    return describe_run(command, {}, {}).settings


def _as_number(value: Any) -> Any:
    """MLflow keeps each parameter as text, which would sort `1e-05` after `0.1`.

    Text that Python would not have printed for the number, such as the version `1.10`, stays.
    """
    if not (isinstance(value, str) and (spelled := _NUMBER.fullmatch(value))):
        return value
    number = float(value) if spelled["fraction"] else int(value)
    return number if str(number) == value else value
