"""The names that `explore` imports."""

from sagafsm.cli.json_input import json_value
from sagafsm.cli.output import json_option, print_json

__all__ = ["json_option", "json_value", "print_json"]
