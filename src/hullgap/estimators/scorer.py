"""Pickles of format 0 name this module, so it must stay."""

from hullgap.storage.migrations import Scorer

__all__ = ["Scorer"]
