"""Turns TFLiteConverter's attributes into flags of `tenon convert`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

# Those that pick among TensorFlow's own implementations, or debug them. Tenon has one of each, so
# another value than this default gets a warning.
WITHOUT_EFFECT: Mapping[str, object] = {
    "experimental_enable_resource_variables": True,
    "experimental_new_converter": True,
    "experimental_new_quantizer": True,
    "experimental_new_dynamic_range_quantizer": True,
    "experimental_use_stablehlo_quantizer": False,
    "exclude_conversion_metadata": True,
    "serialize_debug_metadata": False,
    "ir_dump_pass_regex": None,
    "ir_dump_func_regex": None,
    "print_ir_before": None,
    "print_ir_after": None,
    "enable_timing": None,
    "_experimental_lower_tensor_list_ops": True,
    "_experimental_use_buffer_offset": False,
}

# Those that a runtime may depend on, so that turning one on is an error.
REFUSED: Mapping[str, str] = {
    "unfold_batchmatmul": "Tenon writes BATCH_MATMUL",
    "legalize_custom_tensor_list_ops": "Tenon writes tensor lists with builtin operators",
    "_experimental_disable_per_channel_quantization_for_dense_layers": (
        "_experimental_disable_per_channel does that for all layers"
    ),
}

_BUILTINS = "TFLITE_BUILTINS"
_FLEX = "SELECT_TF_OPS"
_INT8 = "TFLITE_BUILTINS_INT8"
_INT16X8 = "EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8"
_QUANTIZING = {"DEFAULT", "OPTIMIZE_FOR_SIZE", "OPTIMIZE_FOR_LATENCY"}
_SPARSITY = "EXPERIMENTAL_SPARSITY"
_IO_TYPES = {"int8": ("float32", "int8", "uint8"), "int16x8": ("float32", "int16")}
_BIAS_TYPES = {"int8": "int32", "int16x8": "int64"}


def _name(value: Any) -> str:
    """The same for an enum or a type of Tenon's, TensorFlow's or NumPy's, and for a string."""
    return str(getattr(value, "name", None) or getattr(value, "__name__", value))


def _names(setting: str, values: Any, known: Iterable[str]) -> set[str]:
    if isinstance(values, str) or not isinstance(values, Iterable | None):
        values = [values]
    names = {_name(each) for each in values or ()}
    if unknown := names.difference(known):
        raise ValueError(f"Tenon cannot honour {sorted(unknown)} in {setting}")
    return names


class Settings:
    """The flags for a converter, and a note on each attribute that will have no effect."""

    def __init__(self, converter: Any, has_trained_ranges: Callable[[], bool]) -> None:
        self.flags: list[str] = []
        self.notes: list[str] = []
        target = converter.target_spec
        self._ops = _names("target_spec.supported_ops", target.supported_ops, (_BUILTINS, _FLEX, _INT8, _INT16X8))
        self._types = _names("target_spec.supported_types", target.supported_types, ("float32", "float16", "int8"))
        self._mode = self._choose_mode(converter, has_trained_ranges)
        self.calibrates = self._mode in _IO_TYPES and converter.representative_dataset is not None
        if converter.representative_dataset is not None and not self.calibrates:
            self.notes.append(
                "representative_dataset has no effect, since "
                + ("float16 needs no calibration" if self._mode else "optimizations is not DEFAULT")
            )
        self._add_quantization(converter)
        self._add_operators(converter)
        self._add_the_rest(converter)

    def _choose_mode(self, converter: Any, has_trained_ranges: Callable[[], bool]) -> str:
        optimizations = _names("optimizations", converter.optimizations, {*_QUANTIZING, _SPARSITY})
        if _SPARSITY in optimizations:
            self.notes.append(f"{_SPARSITY} has no effect: weights are stored densely")
        integer = bool(self._ops & {_INT8, _INT16X8}) or self._types == {"int8"}
        if integer and "float16" in self._types:
            raise ValueError("float16 in supported_types contradicts an integer set of ops")
        if not optimizations & _QUANTIZING:
            if integer:
                raise ValueError("integer ops need optimizations = [Optimize.DEFAULT]")
            if "float16" in self._types:
                self.notes.append("float16 has no effect without optimizations = [Optimize.DEFAULT]")
            return ""
        if "float16" in self._types:
            return "fp16"
        if converter.representative_dataset is not None or has_trained_ranges():
            return "int16x8" if _INT16X8 in self._ops else "int8"
        if integer:
            raise ValueError("integer ops need a representative_dataset, or ranges from training")
        return "dynamic"

    def _add_quantization(self, converter: Any) -> None:
        if self._mode:
            self.flags.append(f"--quantize={self._mode}")
        if self._mode in _IO_TYPES and (self._types == {"int8"} or (self._ops and not self._ops & {_BUILTINS, _FLEX})):
            self.flags.append("--strict")
        ends = [_name(converter.inference_input_type), _name(converter.inference_output_type)]
        allowed = _IO_TYPES.get(self._mode, ("float32",))
        if not set(ends).issubset(allowed):
            raise ValueError(
                f"with these settings inference_input_type and inference_output_type must be "
                f"among {allowed}, not {ends}"
            )
        if self._mode in _IO_TYPES:
            self.flags.append(f"--io-type={','.join(ends)}")
        if converter._experimental_disable_per_channel:
            if self._mode:
                self.flags.append("--per-tensor")
            else:
                self.notes.append("_experimental_disable_per_channel has no effect on floats")
        bias = converter._experimental_full_integer_quantization_bias_type
        if bias is not None and _name(bias) != _BIAS_TYPES.get(self._mode):
            raise ValueError(f"Tenon cannot honour the bias type {_name(bias)}: {_BIAS_TYPES}")

    def _add_operators(self, converter: Any) -> None:
        target = converter.target_spec
        if _FLEX in self._ops:
            self.flags.append("--allow-flex")
        if self._ops == {_FLEX}:
            self.notes.append(f"builtin operators are used where they can be, even with only {_FLEX}")
        if converter.allow_custom_ops:
            self.flags.append("--allow-custom-ops")
        _names("experimental_select_user_tf_ops", target.experimental_select_user_tf_ops, ())
        if _names("experimental_supported_backends", target.experimental_supported_backends, ["GPU"]):
            self.flags.append("--target=gpu")

    def _add_the_rest(self, converter: Any) -> None:
        if converter.channels_last:
            self.flags.append("--channels-last")
        if converter.ir_dump_dir is not None:
            self.flags.append(f"--dump-ir={converter.ir_dump_dir}")
        if converter.canonicalizing_inf_as_min_max_float:
            self.notes.append("infinite constants stay infinite, since anything else changes results")
        for name, reason in REFUSED.items():
            if getattr(converter, name):
                raise ValueError(f"Tenon cannot honour {name}: {reason}")
        for name, default in WITHOUT_EFFECT.items():
            if getattr(converter, name) != default:
                self.notes.append(f"{name} has no effect in Tenon")
