"""Usage errors. They repeat the arguments, and a credential may have been typed in the wrong place."""

import os
import re
from typing import Any

from ltr_plugin.cli.help import Group

_LOGIN = re.compile(r"(?s)(?:.*?://)?[^:]*:(.+)@(?!v\d+$)")
_SECRET_VARIABLES = (
    "LTR_PASSWORD",
    "LTR_API_KEY",
    "LTR_TOKEN",
    "LTR_CLIENT_KEY_PASSWORD",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
)


class RedactingGroup(Group):
    """The top command. Every other command's arguments are parsed while it is invoked."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        self._arguments = list(args)
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            _redact(error, self._arguments)
            raise

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            _redact(error, self._arguments)
            raise


def _redact(error: Any, arguments: list[str]) -> None:
    """A usage error is known by its method, since its class moves between Typer's releases."""
    if arguments and hasattr(error, "format_message"):
        from ltr_plugin.core.redaction import keep_secret, redacted

        keep_secret(*map(os.environ.get, _SECRET_VARIABLES))
        keep_secret(*(login[1] for login in map(_LOGIN.match, arguments) if login))
        message = redacted(error.format_message())
        error.format_message = lambda: message
