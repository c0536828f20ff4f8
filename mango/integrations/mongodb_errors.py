"""The driver's errors as Mango's own, in words that hold no address or password."""

from collections.abc import Iterator
from contextlib import contextmanager

from bson.errors import BSONError
from pymongo import errors

from mango.core.errors import DatabaseUnavailable, MangoError, QueryError, QueryTimeout

UNAUTHORIZED = 13
_SIGN_IN_FAILED = {11, 18, 8000}
_SERVER_GOING_AWAY = {6, 7, 89, 91, 133, 189, 9001, 10107, 11600, 11602, 13435, 13436}
_LONGEST_MESSAGE = 400


@contextmanager
def translated_errors(timeout: float) -> Iterator[None]:
    # The cause is dropped, because a logged traceback would show hosts and stored values.
    try:
        yield
    except (TimeoutError, errors.ExecutionTimeout):
        raise QueryTimeout(
            f"The query was stopped at its time limit of {timeout:g} seconds. "
            "Filter earlier, on an indexed field, or ask about a shorter period."
        ) from None
    except errors.OperationFailure as error:
        raise _refusal(error) from None
    except (errors.DocumentTooLarge, errors.InvalidName, BSONError, OverflowError, UnicodeError):
        raise QueryError(
            "The query or its result holds a name or value that MongoDB's format cannot carry. "
            "Check its names, and that its whole numbers fit in 64 bits."
        ) from None
    except errors.ConfigurationError:
        raise DatabaseUnavailable(
            "MongoDB cannot be used as configured. Check the host name and options in the "
            "connection string, and that the server's version is still supported."
        ) from None
    except errors.PyMongoError as error:
        raise _unreachable(error) from None


def _unreachable(error: errors.PyMongoError) -> DatabaseUnavailable:
    if "SSL" in str(error):
        return DatabaseUnavailable(
            "MongoDB cannot be reached, because the TLS handshake failed. Check the tls options "
            "in the connection string, and that the server admits this machine."
        )
    return DatabaseUnavailable(
        "MongoDB cannot be reached. Check that it is running, and that the host and port in the "
        "connection string are right."
    )


def _refusal(error: errors.OperationFailure) -> MangoError:
    details = error.details or {}
    text = str(details.get("errmsg", ""))
    if error.code in _SERVER_GOING_AWAY:
        return _unreachable(error)
    if "requires authentication" in text or (error.code in _SIGN_IN_FAILED and "uth" in text):
        return DatabaseUnavailable(
            "MongoDB refused the sign-in. Check the user name, password and authSource in the "
            "connection string.",
            code="database_sign_in",
        )
    if error.code == UNAUTHORIZED:
        return QueryError(
            "Mango's MongoDB account is not allowed to read this. Give it the 'read' role.",
            code="database_forbidden",
        )
    # What comes before the last cause can repeat the whole pipeline, row filters included.
    cause = text.rpartition(":: caused by ::")[2].strip()[:_LONGEST_MESSAGE]
    name = details.get("codeName") or f"error {error.code}"
    return QueryError(
        f"MongoDB refused the query: {cause or name}",
        without_values=f"MongoDB refused the query ({name}). Check each operator's arguments "
        "and the types of the fields that it is given.",
    )
