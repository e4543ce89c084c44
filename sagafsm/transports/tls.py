"""Says why a TLS connection failed, and what mends it, whichever driver made it."""

import ssl

from sagafsm.transports.drivers import causes_of

# These are OpenSSL's X509_V_ERR numbers, for which `ssl` has no names.
_UNKNOWN_ISSUER = frozenset({2, 18, 19, 20, 21})
_OUT_OF_DATE = frozenset({9, 10})
_OTHER_NAME = frozenset({62, 64})
_STRICT_CHECKS = range(80, 95)

_NOT_TLS = frozenset({"WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG"})


def explained(error: BaseException, how_to_trust: str) -> str | None:
    """The cause and the fix of the TLS failure behind `error`, or None if there is none.

    `how_to_trust` says how this transport is given a CA. It is advised only where it would help.
    """
    # A driver's own error can be an `SSLError` too, but only OpenSSL's has a reason.
    failures = (each for each in causes_of(error) if isinstance(each, ssl.SSLError))
    failure = next((each for each in failures if getattr(each, "reason", None)), None)
    if failure is None:
        return None
    if isinstance(failure, ssl.SSLCertVerificationError):
        fix = _fix_for_certificate(failure.verify_code, how_to_trust)
        cause = failure.verify_message.rstrip(".")
        return f"its certificate was refused ({failure.reason}: {cause}); {fix}"
    return f"TLS failed ({failure.reason}); {_fix_for_handshake(failure.reason)}"


def hang_up_in(error: BaseException) -> str | None:
    """What to say if the server ended the handshake and gave no reason, as a restart can too."""
    # asyncio reports that, and nothing else, with a ConnectionResetError that has no arguments.
    if any(type(each) is ConnectionResetError and not each.args for each in causes_of(error)):
        return f"it hung up in the TLS handshake; if that goes on, {_fix_for_handshake('')}"
    return None


def _fix_for_certificate(code: int, how_to_trust: str) -> str:
    if code in _UNKNOWN_ISSUER:
        return f"{how_to_trust}, and see that the server sends its intermediate certificates"
    if code in _OUT_OF_DATE:
        return "renew it, or set this machine's clock"
    if code in _OTHER_NAME:
        return "use a host name that the certificate lists, or have it issued for this one"
    if code in _STRICT_CHECKS:
        return (
            "Python checks this from 3.13 on, so issue the certificate or its CA again, or pass "
            "tls= a context whose verify_flags lack ssl.VERIFY_X509_STRICT"
        )
    return "issue the certificate or its CA again"


def _fix_for_handshake(reason: str) -> str:
    if reason in _NOT_TLS:
        return "that port does not seem to speak TLS, so check the URL's scheme and port"
    if "CERTIFICATE" in reason or "UNKNOWN_CA" in reason:
        return "the server wants a valid client certificate, from a CA that it trusts"
    return "check the TLS versions and ciphers of both ends, and any client certificate"
