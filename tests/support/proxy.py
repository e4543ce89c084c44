"""A TCP proxy on loopback, whose connections can go silent as they do when a network fails."""

import contextlib
import selectors
import socket
import threading


class Link:
    """One client's connection. A silent one stays open, and passes nothing on, not even its end."""

    def __init__(self, client, server):
        self.client, self.server = client, server
        self.is_silent = server is None

    def close(self):
        for each in filter(None, (self.client, self.server)):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


class Proxy:
    """Use it with `with`. `port` is its own, and `target` that of the server behind it.

    `intercept(link, data)` sees what a client sends, and returns true to keep it from the server.
    """

    def __init__(self, target, intercept=None):
        self.target, self.intercept = target, intercept
        self.links = []
        self._silences_new = False
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port = self._listener.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.close_links()

    def silence(self, *, new_ones_too=False):
        """Silence the open connections for good and, if asked, those that come until `heal`."""
        self._silences_new = new_ones_too
        for link in list(self.links):
            link.is_silent = True

    def heal(self):
        self._silences_new = False

    def close_links(self):
        for link in list(self.links):
            link.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with client, contextlib.ExitStack() as stack, contextlib.suppress(OSError):
            server = None
            if not self._silences_new:
                server = stack.enter_context(socket.create_connection(("127.0.0.1", self.target)))
            link = Link(client, server)
            self.links.append(link)
            stack.callback(self.links.remove, link)
            self._relay(link, stack.enter_context(selectors.DefaultSelector()))

    def _relay(self, link, selector):
        for each in filter(None, (link.client, link.server)):
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            selector.register(each, selectors.EVENT_READ)
        while selector.get_map():
            for key, _ in selector.select():
                source, data = key.fileobj, b""
                with contextlib.suppress(ConnectionError):
                    data = source.recv(1 << 16)
                if link.is_silent:
                    if not data:
                        selector.unregister(source)
                elif not data:
                    return
                elif source is link.server:
                    link.client.sendall(data)
                elif not (self.intercept and self.intercept(link, data)):
                    link.server.sendall(data)
