"""Filling a template. Everything is escaped but the plots and our own style and script."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from ltr_plugin.core.plurals import counted


def render(template: str, *, script: str | None = None, **values: object) -> str:
    """A page from a template that extends `base.html`. It may load nothing, and run only the named script."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "thousands": "{:,}".format}
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    code = (files(__package__) / "templates" / script).read_text(encoding="utf-8") if script else ""
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    return environment.get_template(template).render(code=code, code_digest=digest, **values)
