"""The listening half of a service manager."""

import socket

MOST_DATAGRAMS = 100


def listen(name, record):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" + name[1:] if name.startswith("@") else name)
        manager.settimeout(120)
        with open(record, "wb", buffering=0) as heard:
            for _ in range(MOST_DATAGRAMS):
                heard.write(manager.recv(4096).replace(b"\n", b" ") + b"\n")
