from typing import Any

import numpy as np
import pytest
from conftest import MODEL
from tenon import ConversionWarning, OpsSet, Optimize, TFLiteConverter
from tenon._settings import Settings

ON = {"optimizations": [Optimize.DEFAULT]}
DATA = {**ON, "representative_dataset": list}
INT16X8 = OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8


def settings(attributes: dict[str, Any], trained: bool = False) -> Settings:
    converter = TFLiteConverter.from_saved_model(MODEL)
    for name, value in attributes.items():
        setattr(converter.target_spec if hasattr(converter.target_spec, name) else converter, name, value)
    return Settings(converter, lambda: trained)


@pytest.mark.parametrize(
    ("attributes", "flags"),
    [
        ({}, ""),
        ({"channels_last": True}, "--channels-last"),
        (ON, "--quantize=dynamic"),
        ({"optimizations": {Optimize.OPTIMIZE_FOR_SIZE}}, "--quantize=dynamic"),
        ({**ON, "supported_types": [np.float16]}, "--quantize=fp16"),
        ({**ON, "_experimental_disable_per_channel": True}, "--quantize=dynamic --per-tensor"),
        (DATA, "--quantize=int8 --io-type=float32,float32"),
        ({**DATA, "supported_types": ["int8"]}, "--quantize=int8 --strict --io-type=float32,float32"),
        (
            {**DATA, "supported_ops": [OpsSet.TFLITE_BUILTINS_INT8], "inference_input_type": np.dtype("uint8")},
            "--quantize=int8 --strict --io-type=uint8,float32",
        ),
        ({**DATA, "supported_ops": [INT16X8]}, "--quantize=int16x8 --strict --io-type=float32,float32"),
        ({**DATA, "supported_ops": [INT16X8, OpsSet.TFLITE_BUILTINS]}, "--quantize=int16x8 --io-type=float32,float32"),
        ({"supported_ops": [OpsSet.TFLITE_BUILTINS, OpsSet.SELECT_TF_OPS]}, "--allow-flex"),
        ({"allow_custom_ops": True, "experimental_supported_backends": ["GPU"]}, "--allow-custom-ops --target=gpu"),
    ],
)
def test_attributes_become_flags(attributes: dict[str, Any], flags: str) -> None:
    found = settings(attributes)
    assert (" ".join(found.flags), found.notes) == (flags, [])


def test_trained_ranges_need_no_dataset() -> None:
    found = settings(ON, trained=True)
    assert (found.flags[0], found.calibrates) == ("--quantize=int8", False)


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({**ON, "supported_ops": [OpsSet.TFLITE_BUILTINS_INT8]}, "need a representative_dataset"),
        ({"supported_ops": [OpsSet.TFLITE_BUILTINS_INT8]}, "need optimizations"),
        ({"supported_ops": [OpsSet.EXPERIMENTAL_STABLEHLO_OPS]}, "EXPERIMENTAL_STABLEHLO_OPS"),
        ({**ON, "inference_input_type": "int8"}, "inference_input_type"),
        ({**DATA, "supported_ops": [INT16X8], "inference_output_type": "int8"}, "inference_output_type"),
        ({**DATA, "_experimental_full_integer_quantization_bias_type": "int64"}, "bias type"),
        ({"unfold_batchmatmul": True}, "unfold_batchmatmul"),
    ],
)
def test_what_cannot_be_honoured_is_an_error(attributes: dict[str, Any], cause: str) -> None:
    with pytest.raises(ValueError, match=cause):
        settings(attributes)


@pytest.mark.parametrize(
    "attributes",
    [
        {"representative_dataset": list},
        {"supported_types": ["float16"]},
        {"optimizations": [Optimize.EXPERIMENTAL_SPARSITY]},
        {"experimental_new_quantizer": False},
        {"exclude_conversion_metadata": False},
    ],
)
def test_what_has_no_effect_is_noted(attributes: dict[str, Any]) -> None:
    assert len(settings(attributes).notes) == 1


def test_a_misspelt_attribute_warns() -> None:
    converter: Any = TFLiteConverter.from_saved_model(MODEL)
    converter.optimisations = [Optimize.DEFAULT]
    with pytest.raises(ConversionWarning, match="optimisations"):
        converter.convert()
