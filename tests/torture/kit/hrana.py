"""Hrana's pipelines, made to look like the requests and answers of /sql."""

PATH = "/v2/pipeline"
HEADERS = {
    "query_id": "X-MongrelDB-Query-ID",
    "timeout_ms": "X-MongrelDB-Timeout-Ms",
    "idempotency_key": "Idempotency-Key",
}
CLOSE = {"type": "close"}


def execute(sql):
    return {"type": "execute", "stmt": {"sql": sql}}


def transaction(statements):
    """A batch, as @libsql/client sends it."""
    steps = [
        {"stmt": {"sql": sql}} for sql in ["BEGIN IMMEDIATE", *statements, "COMMIT", "ROLLBACK"]
    ]
    for index, step in enumerate(steps[1:]):
        step["condition"] = {"type": "ok", "step": index}
    steps[-1]["condition"] = {"type": "not", "cond": steps[-1]["condition"]}
    return {"type": "batch", "batch": {"steps": steps}}


def option_headers(body):
    """The options that /sql takes in its body. Hrana skips them there."""
    return "".join(f"{name}: {body[key]}\r\n" for key, name in HEADERS.items() if key in body)


def plain_answer(status, body):
    """An answer with an error in its results becomes a 400 with that error."""
    for result in body.get("results", []):
        steps = result.get("response", {}).get("result", {}).get("step_errors", [])
        for error in filter(None, [result.get("error"), *steps]):
            return 400, body | {"error": error}
    return status, body
