"""Proxies, private authorities and redirects."""

import asyncio
import os
import ssl
from base64 import b64encode
from contextlib import asynccontextmanager

import pytest
import trustme
from aiohttp import web

import fire_tui
from fire_tui.core.errors import InputError, RejectedError
from tests.items import choices
from tests.providers.asking import KEY, ask, connected, root, spec_for
from tests.server import Say


@pytest.fixture(autouse=True)
def plain_network(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith(("_proxy", "_ca_bundle")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("VLLM_API_KEY", KEY)


async def pipe(reader, writer):
    try:
        while data := await reader.read(65536):
            writer.write(data)
    except OSError:
        pass
    finally:
        writer.close()


@asynccontextmanager
async def relay(port, tunnels=None, **options):
    """Passes connections to one port of ours. With `tunnels` it is a proxy, and keeps each CONNECT."""

    async def handle(reader, writer):
        if tunnels is not None:
            tunnels.append((await reader.readuntil(b"\r\n\r\n")).decode())
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async with await asyncio.start_server(handle, "127.0.0.1", 0, **options) as server:
        yield server.sockets[0].getsockname()[1]


@pytest.fixture
async def private(serve, tmp_path):
    """The port of a server whose certificate comes from the authority in ca.pem."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1", "model.invalid").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    async with relay(serve(lambda _: "private").port, ssl=context) as port:
        yield port


@pytest.mark.parametrize(
    ("name", "variables", "answered_by"),
    [
        ("vllm/m", {"HTTP_PROXY": "{proxy}"}, "proxy"),
        ("vllm/m", {"all_proxy": "{proxy}"}, "proxy"),
        ("vllm/m", {"HTTPS_PROXY": "{proxy}"}, "server"),
        ("vllm/m", {"HTTP_PROXY": "{proxy}", "NO_PROXY": "a.invalid, 127.0.0.1"}, "server"),
        ("vllm/m", {"HTTP_PROXY": "{proxy}", "no_proxy": "127.0.0.0/8"}, "server"),
        ("vllm/m", {"HTTP_PROXY": "http://company.invalid:3128"}, "server"),
        ("vllm/m", {"ALL_PROXY": "socks5://company.invalid"}, "server"),
        ("local/m", {"HTTP_PROXY": "{proxy}"}, "server"),
    ],
)
async def test_proxy_variables(serve, monkeypatch, name, variables, answered_by):
    server, proxy = serve(lambda _: "server"), serve(lambda _: "proxy")
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value.format(proxy=root(proxy)))
    assert (await ask(name, server.url)).text == answered_by
    assert not any("Proxy-Authorization" in request.headers for request in proxy.requests)


@pytest.mark.parametrize(
    "proxy", ["socks5://u:hunter2@company.invalid", "http://u:hunter2@company.invalid:port"]
)
async def test_an_unusable_proxy_is_bad_input(monkeypatch, proxy):
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    with pytest.raises(InputError, match="HTTPS_PROXY") as caught:
        async with connected(spec_for("vllm/m", "https://model.invalid/v1")):
            pass
    assert "hunter2" not in str(caught.value)


async def test_a_tunnel_gets_its_own_password_and_never_the_key(private, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "ca.pem")
    tunnels = []
    async with relay(private, tunnels) as port:
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:hunter2@127.0.0.1:{port}")
        assert (await ask("vllm/m", "https://model.invalid/v1")).text == "private"
    (tunnel,) = tunnels
    assert b64encode(b"me:hunter2").decode() in tunnel and KEY not in tunnel


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
async def test_a_private_authority(private, monkeypatch, variable):
    url = f"https://127.0.0.1:{private}/v1"
    with pytest.raises(RejectedError, match="SSL_CERT_FILE"):
        await ask("vllm/m", url)
    monkeypatch.setenv(variable, "ca.pem")
    assert (await ask("vllm/m", url)).text == "private"


async def test_no_redirect_is_followed(serve):
    elsewhere = serve()

    def redirect(_):
        return web.Response(status=307, headers={"Location": f"{elsewhere.url}/chat/completions"})

    server = serve(redirect)
    server.routes = {"/v1/models": redirect, "/metrics": redirect}
    async with connected(spec_for("vllm/m", server.url)) as provider:
        await provider.describe()
        await provider.load()
    with pytest.raises(RejectedError, match="redirect"):
        await ask("vllm/m", server.url)
    assert (len(server.requests), elsewhere.requests) == (3, [])


@pytest.mark.parametrize(("name", "connections"), [("llama.cpp", 3), ("uvicorn", 1)])
def test_no_connection_is_used_again_at_a_server_that_closes_it_after_a_stream(serve, name, connections):
    transports = set()
    server = serve(lambda call: transports.add(call.request.transport) or Say("Answer: A"))
    listing = {"data": server.models}
    server.routes["/v1/models"] = lambda _: web.json_response(listing, headers={"Server": name})
    fire_tui.evaluate(choices(3), "vllm/m", url=server.url, concurrency=1)
    assert (len(server.calls), len(transports)) == (3, connections)
