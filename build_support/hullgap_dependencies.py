"""Chooses among the dependencies that pyproject.toml lists, since no environment marker can name the C library."""

import os

from packaging.tags import sys_tags


def dynamic_metadata(settings, project):
    others = [] if _is_for_musl() else settings["except-on-musl"]
    return {"dependencies": [*settings["everywhere"], *others]}


def dynamic_wheel(settings):
    """Say in the sdist that its wheels may differ in this."""
    return {"dependencies": True}


def _is_for_musl():
    """A cross build names its tags. Any other is for this machine."""
    tags = os.environ.get("SKBUILD_WHEEL_TAGS") or " ".join(map(str, sys_tags()))
    return "musllinux" in tags
