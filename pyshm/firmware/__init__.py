"""Writes a model as a self-contained C folder, with a self-test for the target."""

from pyshm.firmware.exporting import Exported, export_c, read_inputs

__all__ = ["Exported", "export_c", "read_inputs"]
