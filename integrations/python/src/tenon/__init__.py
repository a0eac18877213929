"""Converts models to .tflite. `TFLiteConverter` stands in for `tf.lite.TFLiteConverter`."""

from tenon import lite
from tenon._errors import ConversionWarning, ConverterError, Diagnostic, JavaNotFoundError
from tenon.lite import OpsSet, Optimize, Photos, RepresentativeDataset, TargetSpec, TFLiteConverter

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
    "JavaNotFoundError",
    "OpsSet",
    "Optimize",
    "Photos",
    "RepresentativeDataset",
    "TFLiteConverter",
    "TargetSpec",
    "float16",
    "float32",
    "int8",
    "int16",
    "int32",
    "int64",
    "lite",
    "uint8",
]
