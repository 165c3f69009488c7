"""AscendCL's status codes: the headers' name for each, and what it means."""

from __future__ import annotations

from typing import NamedTuple

REPEAT_INITIALIZE = 100002
CONTEXT_NULL = 107002


class AclStatus(NamedTuple):
    code: int
    name: str
    meaning: str


_TABLE = {
    100000: ("INVALID_PARAM", "An argument of the call was rejected."),
    100001: ("UNINITIALIZE", "AscendCL was used before aclInit, or after aclFinalize."),
    100002: (
        "REPEAT_INITIALIZE",
        "aclInit had already run in this process, often through torch_npu.",
    ),
    100003: ("INVALID_FILE", "A file is missing, unreadable or of the wrong kind."),
    100004: ("WRITE_FILE", "A file could not be written."),
    100005: ("INVALID_FILE_SIZE", "A file is empty or too large."),
    100006: ("PARSE_FILE", "A file could not be parsed."),
    100011: ("INVALID_MODEL_ID", "No loaded model has this id."),
    100012: ("DESERIALIZE_MODEL", "The model is damaged, or comes from another CANN version."),
    100013: ("PARSE_MODEL", "The model could not be parsed."),
    100014: ("READ_MODEL_FAILURE", "The model file could not be read."),
    100015: ("MODEL_SIZE_INVALID", "The model file has the wrong size."),
    100017: ("MODEL_INPUT_NOT_MATCH", "The inputs differ from what the model takes."),
    100018: ("MODEL_OUTPUT_NOT_MATCH", "The output buffers differ from what the model gives."),
    100019: ("MODEL_NOT_DYNAMIC", "A shape was set on a model compiled for fixed shapes."),
    100024: ("OP_NOT_FOUND", "No compiled operator matches the call."),
    100025: ("OP_LOAD_FAILED", "A compiled operator could not be loaded."),
    100026: ("UNSUPPORTED_DATA_TYPE", "The data type is not supported here."),
    100027: ("FORMAT_NOT_MATCH", "A tensor has the wrong memory format."),
    100029: ("KERNEL_NOT_FOUND", "The operator has no kernel under that name."),
    100037: ("REPEAT_FINALIZE", "aclFinalize had already run in this process."),
    100039: ("COMPILING_STUB_MODE", "A link-time stub was loaded in place of the real library."),
    107000: ("RT_PARAM_INVALID", "The runtime rejected an argument."),
    107001: ("RT_INVALID_DEVICEID", "No visible device has this number."),
    107002: ("RT_CONTEXT_NULL", "This thread has no current context: each thread must set one."),
    107003: ("RT_STREAM_CONTEXT", "The stream belongs to another context or device."),
    107004: ("RT_MODEL_CONTEXT", "The model belongs to another context."),
    107008: ("RT_ADDR_UNALIGNED", "A device address is not aligned."),
    107017: ("RT_INVALID_HANDLE", "A handle is invalid or already destroyed."),
    107019: ("RT_WAIT_TIMEOUT", "A wait for the device timed out."),
    107020: ("RT_TASK_TIMEOUT", "A task on the device timed out."),
    107027: ("RT_STREAM_CAPTURED", "The call is not allowed on a stream that is being captured."),
    107030: ("RT_CAPTURE_MODE_NOT_SUPPORT", "The call is not allowed during graph capture."),
    145000: (
        "GE_PARAM_INVALID",
        "The graph engine rejected an argument, or a model built for another chip.",
    ),
    145001: ("GE_EXEC_NOT_INIT", "The graph engine's executor has not been started."),
    145002: ("GE_EXEC_MODEL_PATH_INVALID", "The model's path leads to no readable file."),
    145003: ("GE_EXEC_MODEL_ID_INVALID", "The graph engine has no model with this id."),
    145006: (
        "GE_EXEC_MODEL_DATA_SIZE_INVALID",
        "The model file is cut short or is not a compiled model.",
    ),
    145011: (
        "GE_DYNAMIC_INPUT_ADDR_INVALID",
        "The buffer that selects the gear has a bad address.",
    ),
    145012: ("GE_DYNAMIC_INPUT_LENGTH_INVALID", "The buffer that selects the gear is too small."),
    145013: ("GE_DYNAMIC_BATCH_SIZE_INVALID", "The shape is not one of the model's gears."),
    145020: ("GE_FORMAT_INVALID", "The graph engine rejected a tensor's format."),
    145021: ("GE_SHAPE_INVALID", "The graph engine rejected a tensor's shape."),
    145022: ("GE_DATATYPE_INVALID", "The graph engine rejected a tensor's data type."),
    148049: ("INVALID_OPP_PATH", "ASCEND_OPP_PATH is unset or leads to no operator package."),
    200000: ("BAD_ALLOC", "Memory could not be allocated."),
    200001: ("API_NOT_SUPPORT", "This call is not available for this model or platform."),
    200002: ("INVALID_DEVICE", "The device does not exist."),
    200003: ("MEMORY_ADDRESS_UNALIGNED", "A memory address is not aligned."),
    200006: ("FEATURE_UNSUPPORTED", "This CANN or chip lacks the feature."),
    207000: ("RT_FEATURE_NOT_SUPPORT", "This driver or chip lacks the feature."),
    207001: ("RT_MEMORY_ALLOCATION", "The device is out of memory."),
    207002: ("RT_MEMORY_FREE", "Device memory could not be freed."),
    207003: ("RT_AICORE_OVER_FLOW", "A number overflowed on an AI Core."),
    207004: ("RT_NO_DEVICE", "The process can see no device."),
    207005: ("RT_RESOURCE_ALLOC_FAIL", "The runtime ran out of a device resource."),
    207006: ("RT_NO_PERMISSION", "The process lacks permission for the operation."),
    207007: ("RT_NO_EVENT_RESOURCE", "The device has no events left."),
    207008: ("RT_NO_STREAM_RESOURCE", "The device has no streams left."),
    207009: ("RT_NO_NOTIFY_RESOURCE", "The device has no notify objects left."),
    207010: ("RT_NO_MODEL_RESOURCE", "The device can hold no more models."),
    207018: ("RT_DEVICE_OOM", "The device's own operating system is out of memory."),
    245000: ("GE_MEMORY_ALLOCATION", "The graph engine could not allocate memory for the model."),
    245001: ("GE_MEMORY_OPERATE_FAILED", "The graph engine could not copy or clear memory."),
    300000: ("STORAGE_OVER_LIMIT", "A fixed limit on the number of entries was passed."),
    500000: ("INTERNAL_ERROR", "AscendCL failed internally."),
    500001: (
        "FAILURE",
        "AscendCL failed; the message or log beside the code has the cause.",
    ),
    500002: (
        "GE_FAILURE",
        "The graph engine failed; the message or log beside the code has the cause.",
    ),
    500003: ("RT_FAILURE", "The runtime failed."),
    500004: ("DRV_FAILURE", "The driver failed."),
    507000: ("RT_INTERNAL_ERROR", "The runtime failed internally."),
    507001: ("RT_TS_ERROR", "The device's task scheduler failed."),
    507008: ("RT_SOC_VERSION", "The runtime could not learn the chip's name from the driver."),
    507010: ("RT_LOST_HEARTBEAT", "The device stopped answering."),
    507011: ("RT_MODEL_EXECUTE", "The model failed while running on the device."),
    507012: ("RT_REPORT_TIMEOUT", "The device did not report a task's end in time."),
    507013: ("RT_SYS_DMA", "A memory copy failed on the device."),
    507014: ("RT_AICORE_TIMEOUT", "A kernel on an AI Core timed out."),
    507015: (
        "RT_AICORE_EXCEPTION",
        "A kernel faulted on an AI Core, often by an access out of range.",
    ),
    507017: ("RT_AICPU_TIMEOUT", "An operator on the AI CPU timed out."),
    507018: ("RT_AICPU_EXCEPTION", "An operator failed on the AI CPU, often on bad input values."),
    507032: ("RT_PROGRAM_USE_OUT", "Too many kernel programs are registered."),
    507033: ("RT_DEV_SETUP_ERROR", "The device could not be opened."),
    507034: ("RT_VECTOR_CORE_TIMEOUT", "A kernel on a vector core timed out."),
    507035: (
        "RT_VECTOR_CORE_EXCEPTION",
        "A kernel faulted on a vector core, often by an access out of range.",
    ),
    507046: ("RT_STREAM_SYNC_TIMEOUT", "A stream did not finish in time."),
    507047: ("RT_EVENT_SYNC_TIMEOUT", "An event did not arrive in time."),
    507048: (
        "RT_FFTS_PLUS_TIMEOUT",
        "A group of tasks timed out, often while waiting for another rank.",
    ),
    507053: ("RT_DEVICE_MEM_ERROR", "The device's memory has an uncorrectable fault."),
    507054: ("RT_HBM_MULTI_BIT_ECC_ERROR", "The device's HBM has a multi-bit ECC fault."),
    507056: ("RT_LINK_ERROR", "A link between devices failed."),
    507057: (
        "RT_SUSPECT_REMOTE_ERROR",
        "An access to another device's memory failed; the fault may lie there.",
    ),
    507899: ("RT_DRV_INTERNAL_ERROR", "The driver failed internally."),
    507900: ("RT_AICPU_INTERNAL_ERROR", "The AI CPU's scheduler failed internally."),
    507901: ("RT_SOCKET_CLOSE", "The channel between host and device closed."),
    545000: ("GE_INTERNAL_ERROR", "The graph engine failed internally."),
    545001: ("GE_LOAD_MODEL", "The graph engine could not load the model."),
    545008: ("GE_GET_TENSOR_INFO", "The graph engine could not describe the model's tensors."),
    545009: ("GE_UNLOAD_MODEL", "The graph engine could not unload the model."),
    545601: ("GE_MODEL_EXECUTE_TIMEOUT", "The model did not finish in time."),
}

STATUSES = {
    code: AclStatus(code, f"ACL_ERROR_{name}", meaning) for code, (name, meaning) in _TABLE.items()
}


def describe_status(code: int) -> str:
    """Put a code in words: ``ACL_ERROR_RT_NO_DEVICE (207004): The process can see no device.``"""
    status = STATUSES.get(code)
    return f"{status.name} ({code}): {status.meaning}" if status else f"error {code}."
