"""Compiles the translations, and puts them in the wheel with the templates and static files."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class AssetsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        runpy.run_path(str(Path(self.root, "scripts/translations.py")))["compile_catalogues"]()
        if version != "editable":
            for path in ("templates", "static", "locale/zh_Hans/LC_MESSAGES/django.mo"):
                build_data["force_include"][path] = f"evalplatform/{path}"
