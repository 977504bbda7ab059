"""An exception to the rule that tests are offline, for servers that they start themselves."""

import socket

_GETADDRINFO, _CONNECT = socket.getaddrinfo, socket.socket.connect


def allow_loopback(monkeypatch):
    refuse = socket.getaddrinfo

    def getaddrinfo(host, *args, **options):
        return (_GETADDRINFO if host == "127.0.0.1" else refuse)(host, *args, **options)

    def connect(self, address):
        return _CONNECT(self, address) if address[0] == "127.0.0.1" else refuse(address)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr(socket.socket, "connect", connect)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")
