"""The driver of mgctl. tests/clients/runner.py describes what a driver does."""

import json
import os
import signal
import struct
import subprocess
import sys

OPTIONS = ("query_id", "timeout_ms", "transport_timeout_ms", "idempotency_key")
CREDENTIALS = {"token": "MG_TOKEN", "user": "MG_USER", "password": "MG_PASSWORD"}


def as_argument(value):
    kind, _, text = value.partition(":")
    if kind == "real":
        return "real:" + repr(struct.unpack(">d", bytes.fromhex(text))[0]).replace(
            "inf", "Infinity"
        )
    return "text:" + bytes.fromhex(text).decode() if kind == "text" else value


def as_value(value):
    return f"int:{value}" if isinstance(value, int) else "text:" + value.encode().hex()


def start(handle, pairs):
    fields = dict(pairs)
    names = [f"{value}=" for key, value in pairs if key == "param_name"]
    params = [as_argument(value) for key, value in pairs if key == "param"]
    command = ["mgctl", "sql", handle["target"], fields["sql"]]
    # A table is the default, and is the form whose reply holds the receipt.
    command += [
        "--format",
        fields.get("format", "json" if fields["sql"][:6] == "SELECT" else "table"),
    ]
    command += [f"--{key.replace('_', '-')}={fields[key]}" for key in OPTIONS if key in fields]
    command += [f"--param={names[i] if names else ''}{value}" for i, value in enumerate(params)]
    command += [f"--tenant={handle['tenant']}"] if "tenant" in handle else []
    command += ["--atomic"] if fields.get("action") == "script" else []
    command += ["--read-only"] if "read_only" in fields else []
    credentials = {name: handle[key] for key, name in CREDENTIALS.items() if key in handle}
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | credentials,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def finish(process):
    output, errors = process.communicate()
    message = " ".join(errors.decode().split())
    answer = [f"exit={process.returncode}", f"message={message}"]
    answer.append(f"replayed={int('not run again' in message)}")
    if process.returncode != 0:
        assert not output, "a failed query printed a result"
    elif "arrow" in process.args:
        answer.append(f"body={output.hex()}")
    elif "json" in process.args:
        rows = json.loads(output, object_pairs_hook=list)
        answer += [f"column={name}" for name, _ in (rows[0] if rows else [])]
        answer += ["row=" + ",".join(as_value(value) for _, value in row) for row in rows]
    return "\t".join(answer)


def main():
    handle = process = None
    for line in sys.stdin:
        verb, *fields = line.rstrip("\n").split("\t")
        pairs = [field.split("=", 1) for field in fields]
        if verb == "open":
            handle = dict(pairs)
        elif verb in ("query", "start"):
            process = start(handle, pairs)
        elif verb == "cancel":
            process.send_signal(signal.SIGINT)
        print(finish(process) if verb in ("query", "wait") else "kind=ok", flush=True)


if __name__ == "__main__":
    main()
