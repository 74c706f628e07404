import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Tool:
    """A tool that runs in your process.

    `run` gets the model's input as keyword arguments, which nothing has checked against the JSON Schema in `parameters`.
    A string that it returns goes to the model as it is, any other value as JSON, and an exception as a failed call.
    """

    run: Callable[..., object]
    description: str = ""
    parameters: dict[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
