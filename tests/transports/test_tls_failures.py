"""A TLS failure names its real cause, and advises a CA only where one would help."""

import asyncio
import contextlib
import datetime
import ipaddress
import ssl

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from sagafsm.transports import tls
from sagafsm.transports.http import HTTPTransport
from tests.support.remote import command_for, opened

PEM = serialization.Encoding.PEM
SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


def issued(name, key, issuer_key, extensions, days_left=1):
    now = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string("CN=ca"),
        subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - datetime.timedelta(days=9),
        not_valid_after=now + datetime.timedelta(days=days_left),
    )
    for extension in (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()),
        *extensions,
    ):
        builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
    return builder.sign(issuer_key, hashes.SHA256()).public_bytes(PEM)


def contexts(folder, key_usage=True, address="127.0.0.1", days_left=1, trusted=True):
    """A server's context and a client's, which is as strict as Python 3.13's default."""
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    usage = [SIGNS_CERTIFICATES] * key_usage
    ca = issued("ca", ca_key, ca_key, [x509.BasicConstraints(True, None), *usage])
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
    secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "server.pem").write_bytes(issued("server", key, ca_key, [names], days_left) + secret)
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(folder / "server.pem")
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client.verify_flags |= ssl.VERIFY_X509_STRICT
    if trusted:
        client.load_verify_locations(cadata=ca.decode())
    return server, client


async def outcome_between(server, client, is_own_client=False):
    async def answer(reader, writer):
        with contextlib.closing(writer):
            await reader.read(1)
            writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
            await reader.read()

    async with (
        await asyncio.start_server(answer, "127.0.0.1", 0, ssl=server) as listener,
        httpx.AsyncClient(verify=client, trust_env=False) as own,
    ):
        url = f"https://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        options = {"client": own} if is_own_client else {"tls": client}
        async with opened(HTTPTransport(url, **options)) as (transport, _):
            outcome = await transport.send(command_for("payments"))
        await own.aclose()
    return outcome


@pytest.mark.parametrize("is_own_client", [False, True])
@pytest.mark.parametrize(
    ("flaw", "cause", "fix"),
    [
        ({"trusted": False}, "issuer", "trusts its CA"),
        ({"key_usage": False}, "does not include key usage", "VERIFY_X509_STRICT"),
        ({"days_left": -1}, "has expired", "renew it"),
        ({"address": "127.0.0.2"}, "mismatch", "a host name that the certificate lists"),
    ],
)
async def test_a_refused_certificate(flaw, cause, fix, is_own_client, tmp_path, caplog):
    outcome = await outcome_between(*contexts(tmp_path, **flaw), is_own_client)
    assert (outcome.kind, outcome.reason) == ("unavailable", "unreachable")
    assert cause in outcome.details and fix in outcome.details and fix in caplog.text
    assert ("trusts its CA" in outcome.details) == ("trusted" in flaw)


async def test_the_advice_for_a_ca_without_key_usage_works(tmp_path):
    assert (await outcome_between(*contexts(tmp_path))).kind == "succeeded"
    server, client = contexts(tmp_path, key_usage=False)
    client.verify_flags &= ~ssl.VERIFY_X509_STRICT
    assert (await outcome_between(server, client)).kind == "succeeded"


async def test_a_port_without_tls(tmp_path):
    outcome = await outcome_between(None, contexts(tmp_path)[1])
    assert outcome.kind == "unavailable" and "does not seem to speak TLS" in outcome.details


async def test_a_server_that_hangs_up_in_the_handshake(tmp_path):
    server, client = contexts(tmp_path)
    server.minimum_version, client.maximum_version = ssl.TLSVersion.TLSv1_3, ssl.TLSVersion.TLSv1_2
    outcome = await outcome_between(server, client)
    assert outcome.kind == "unavailable" and "TLS versions" in outcome.details


def test_another_error_is_not_taken_for_one_of_tls():
    assert tls.explained(OSError(ConnectionRefusedError()), "trust it") is None
