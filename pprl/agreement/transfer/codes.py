"""The one mapping between errors and gRPC status codes."""

from grpc import StatusCode

from pprl.core.errors import (
    BusyError,
    DamagedError,
    DeniedError,
    InputError,
    LimitError,
    NotFoundError,
    NotReadyError,
    PprlError,
)

CODES: dict[type[PprlError], StatusCode] = {
    InputError: StatusCode.INVALID_ARGUMENT,
    NotFoundError: StatusCode.NOT_FOUND,
    DeniedError: StatusCode.PERMISSION_DENIED,
    NotReadyError: StatusCode.FAILED_PRECONDITION,
    LimitError: StatusCode.RESOURCE_EXHAUSTED,
    BusyError: StatusCode.RESOURCE_EXHAUSTED,
    DamagedError: StatusCode.DATA_LOSS,
    PprlError: StatusCode.ABORTED,
}

ERRORS = {code: error for error, code in CODES.items() if error is not BusyError}
"""The error that each status code stands for.

A busy unit shares its code with other limits, and is told apart by `RETRY_TRAILER`.
"""
