"""Converts models to .tflite, and runs them. `TFLiteConverter` and `Interpreter` stand in for those of `tf.lite`."""

import importlib
from typing import TYPE_CHECKING, Any

from tenon import lite
from tenon._errors import ConversionWarning, ConverterError, Diagnostic, JavaNotFoundError
from tenon.lite import OpsSet, Optimize, Photos, RepresentativeDataset, TargetSpec, TFLiteConverter

if TYPE_CHECKING:
    from tenon._interpreter import Interpreter
    from tenon._torch.convert import TorchConversion, from_torch
else:

    def __getattr__(name: str) -> Any:
        """These import NumPy, which takes a tenth of a second, so they are loaded when they are first used."""
        homes = {"Interpreter": "_interpreter", "TorchConversion": "_torch.convert", "from_torch": "_torch.convert"}
        if name not in homes:
            raise AttributeError(f"module 'tenon' has no attribute '{name}'")
        return getattr(importlib.import_module(f"tenon.{homes[name]}"), name)


__version__ = "0.1.0"

# With these and `lite`, a script that only converts can `import tenon as tf`.
float16 = "float16"
float32 = "float32"
int8 = "int8"
int16 = "int16"
int32 = "int32"
int64 = "int64"
uint8 = "uint8"

__all__ = [
    "ConversionWarning",
    "ConverterError",
    "Diagnostic",
    "Interpreter",
    "JavaNotFoundError",
    "OpsSet",
    "Optimize",
    "Photos",
    "RepresentativeDataset",
    "TFLiteConverter",
    "TargetSpec",
    "TorchConversion",
    "float16",
    "float32",
    "from_torch",
    "int8",
    "int16",
    "int32",
    "int64",
    "lite",
    "uint8",
]
