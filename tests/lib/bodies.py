"""What each kind of JSON body must look like. Every check raises Violation."""

import json
import re

import vocabulary as v


class Violation(AssertionError):
    pass


def require(condition, rule):
    if not condition:
        raise Violation(rule)


def same(actual, expected, what):
    """Equal, and of one type: in Python, True == 1."""
    if actual != expected or type(actual) is not type(expected):
        raise Violation(f"{what} is {actual!r}, not {expected!r}")


def closed(body, required, optional=(), what="the body"):
    require(type(body) is dict, f"{what} is not an object")
    missing, extra = set(required) - set(body), set(body) - set(required) - set(optional)
    require(not missing, f"{what} lacks {sorted(missing)}")
    require(not extra, f"{what} has the unlisted {sorted(extra)}")


def counter(value, what, least=0):
    require(type(value) is int and least <= value <= v.MAX_SAFE, f"{what} is {value!r}")


def matches(value, pattern):
    return type(value) is str and re.fullmatch(pattern, value) is not None


def is_id(value):
    return matches(value, "[0-9a-f]{32}")


def parse(data):
    """Strict JSON: UTF-8 with no duplicate keys, NaN or Infinity."""

    def unique(pairs):
        members = dict(pairs)
        require(len(members) == len(pairs), "an object has a duplicate key")
        return members

    def constant(name):
        raise Violation(f"{name} is not JSON")

    try:
        return json.loads(data.decode(), object_pairs_hook=unique, parse_constant=constant)
    except ValueError as error:
        raise Violation(f"the body is not JSON in UTF-8: {error}") from None


def outcome(fields):
    closed(fields, v.COMMIT_FIELDS | {"serialization"}, what="outcome")
    committed = fields["committed"]
    require(fields["serialization"] in v.SERIALIZATION, "serialization has an unlisted value")
    if committed is None:
        require(all(fields[k] is None for k in v.COMMIT_FIELDS), "an unknown outcome has a value")
        same(fields["serialization"], "unknown", "serialization")
        return
    require(type(committed) is bool, "committed is not a boolean")
    for key in "committed_statements", "completed_statements", "statement_index":
        counter(fields[key], key)
    count, index = fields["committed_statements"], fields["statement_index"]
    first, last = fields["first_commit_statement_index"], fields["last_commit_statement_index"]
    epoch, text = fields["last_commit_epoch"], fields["last_commit_epoch_text"]
    require(index <= fields["completed_statements"] <= index + 1, "the counters are out of step")
    if not committed:
        require([count, first, last, epoch, text] == [0] + [None] * 4, "a commit is half reported")
        return
    counter(first, "first_commit_statement_index")
    counter(last, "last_commit_statement_index")
    require(first <= last <= index, "the commit indexes are out of order")
    require(1 <= count <= last - first + 1, "committed_statements does not fit the indexes")
    require(matches(text, "0|[1-9][0-9]*") and int(text) < 2**64, "the epoch is not canonical")
    same(epoch, int(text) if int(text) <= v.MAX_SAFE else None, "last_commit_epoch")


def commit_fields(body):
    outcome(body["outcome"])
    for key in v.COMMIT_FIELDS:
        same(body[key], body["outcome"][key], f"{key}, against outcome's,")


def live_row(body):
    state, reason = body["server_state"], body["cancellation_reason"]
    require(body["committed"] is not None, "a live query has an unknown outcome")
    same(body["status"], "committed" if body["committed"] else "running", "a live status")
    same(body["terminal_state"], None, "a live query's terminal_state")
    require(not (body["committed"] and state == "queued"), "a queued query has committed")
    reasons = v.CANCEL_REASONS | {"deadline"} if state == "cancelling" else {"none"}
    require(reason in reasons, f"cancellation_reason is {reason!r} in state {state}")


def terminal_row(body, registered=True):
    """Returns the error code that the row calls for."""
    status = body["status"]
    require(status in v.TERMINAL, f"{status!r} is not a terminal status")
    state, committed, code, reasons = v.TERMINAL[status]
    same(body["terminal_state"], status, "terminal_state")
    same(body["server_state"], state, f"server_state of {status}")
    same(body["committed"], committed, f"committed of {status}")
    reason = body["cancellation_reason"]
    require(reason in (reasons if registered else {None}), f"{status} has the reason {reason!r}")
    if committed and state == "failed":
        partial = body["last_commit_statement_index"] < body["statement_index"]
        same(status, "partially_committed" if partial else "committed_with_error", "status")
    return code


def code_fits(body, code, expected):
    if expected != v.ANY_FAILURE:
        same(code, expected, f"the code of {body['status']}")
        return
    require(code in v.CODES - v.RESERVED_CODES, f"{code!r} is not a failure code")
    if code in v.CODE_NEEDS_COMMITTED:
        same(body["committed"], v.CODE_NEEDS_COMMITTED[code], f"committed with {code}")


def terminal_error(error):
    """Returns its code."""
    if error is None:
        return None
    closed(error, {"code", "category"}, what="terminal_error")
    same(error["category"], v.CATEGORIES.get(error["code"], "execution"), "category")
    require(error["code"] not in v.NEVER_IN_A_STATUS, f"{error['code']} is in a status")
    return error["code"]


def query_state(body):
    """What a status and a receipt share."""
    require(is_id(body["query_id"]), "query_id is not 32 lower-case hex digits")
    commit_fields(body)
    code = terminal_error(body["terminal_error"])
    if body["server_state"] in v.LIVE:
        live_row(body)
        same(code, None, "a live query's error")
    else:
        code_fits(body, code, terminal_row(body))
    expected = v.CANCEL_OUTCOME_OF_STATE.get(body["server_state"])
    same(body["cancel_outcome"], expected, "cancel_outcome")
    same(body["retryable"], code in v.RETRYABLE, "retryable")


def status(body):
    closed(body, v.COMMON_KEYS | {"state", "terminal_error"}, v.STATUS_OPTIONAL)
    same(body["state"], body["server_state"], "state")
    query_state(body)
    require(matches(body.get("operation", ""), "[A-Z]*"), "operation is not a keyword")
    counter(body.get("started_ms_ago", 0), "started_ms_ago")
    counter(body.get("deadline_ms_remaining") or 0, "deadline_ms_remaining")
    require(matches(body.get("session_id") or "", ".{0,256}"), "session_id is malformed")
    trace = body.get("trace", {})
    closed(trace, (), v.TRACE_DURATIONS | v.TRACE_PHASES | {"commit_fence_outcome"}, "trace")
    for key in v.TRACE_DURATIONS:
        counter(trace.get(key, 0), key)
    for key in v.TRACE_PHASES:
        require(trace.get(key) in v.STATES | {None}, f"{key} is not a state")
    fence = trace.get("commit_fence_outcome", "not_reached")
    require(fence in ("not_reached", "cancel_won", "commit_won"), f"the fence says {fence!r}")


def error_member(body, twins, optional=()):
    error = body["error"]
    closed(error, {"code", "message", *twins}, optional, "error")
    require(type(error["message"]) is str and error["message"].strip(), "the message is blank")
    for key in twins:
        same(error[key], body[key], f"error.{key}")
    return error["code"]


def envelope(body, http_status):
    limits = {"max_rows", "max_bytes"}
    closed(body, v.COMMON_KEYS | {"error"}, limits)
    require(body["query_id"] is None or is_id(body["query_id"]), "query_id is malformed")
    commit_fields(body)
    code = error_member(body, ("query_id", "committed", "retryable"), limits)
    registered = body["cancel_outcome"] is not None
    code_fits(body, code, terminal_row(body, registered))
    if registered:
        expected = "already_finished" if body["server_state"] == "failed" else "accepted"
        same(body["cancel_outcome"], expected, "cancel_outcome")
    else:
        same(body["status"], "failed_before_commit", "the status of a refusal")
    same(body["retryable"], code in v.RETRYABLE, "retryable")
    codes = v.CODES_BY_HTTP_STATUS.get(http_status, "").split()
    require(code in codes, f"{code} came with HTTP {http_status}")
    for key in limits:
        values = [part[key] for part in (body, body["error"]) if key in part]
        for value in values:
            counter(value, key, least=1)
            same(value, values[0], key)


def short_form(body, code):
    closed(body, {"error"})
    closed(body["error"], {"code", "message", "retryable"}, what="error")
    same(body["error"]["code"], code, "the code")
    same(body["error"]["retryable"], code in v.RETRYABLE, "retryable")


def not_found(body):
    closed(body, v.COMMON_KEYS | {"error"})
    commit_fields(body)
    same(error_member(body, ("query_id", "committed", "retryable")), "QUERY_NOT_FOUND", "the code")
    fixed = {"status": "unknown", "server_state": "not_found", "cancel_outcome": "not_found"}
    fixed |= dict.fromkeys(("terminal_state", "cancellation_reason", "committed"))
    for key, value in (fixed | {"retryable": False}).items():
        same(body[key], value, key)


def cancel(body, http_status):
    answer = body.get("cancel_outcome")
    require(answer in v.CANCEL_ANSWERS, f"cancel_outcome is {answer!r}")
    expected_status, state, extra = v.CANCEL_ANSWERS[answer]
    closed(body, v.COMMON_KEYS | {"state"}, {extra})
    same(http_status, expected_status, f"the HTTP status of {answer}")
    same(body["state"], state, f"the state of {answer}")
    same(body["retryable"], False, "retryable")
    commit_fields(body)
    if answer in ("already_finished", "pre_cancelled"):
        terminal_row(body)
    else:
        require(body["server_state"] in v.LIVE, f"{answer} for a query that is not live")
        live_row(body)
    if "error" in body:
        same(error_member(body, ("committed", "retryable")), "CANCEL_TOO_LATE", "the code")
    if "code" in body:
        same(body["code"], "QUERY_ALREADY_FINISHED", "the code")
    if "terminal_error" in body:
        same(terminal_error(body["terminal_error"]), "QUERY_CANCELLED", "the code")


def receipt(body, optional=()):
    closed(body, v.RECEIPT_KEYS, optional)
    require(body["server_state"] not in v.LIVE, "a receipt is not terminal")
    query_state(body)
    require(body["committed"] or body["status"] == "completed", "a receipt for a failed write")
    same(body["idempotency_persisted"], True, "idempotency_persisted")
    counter(body["idempotency_expires_at_ms"], "idempotency_expires_at_ms", least=1)
    require(type(body["idempotency_replayed"]) is bool, "idempotency_replayed is not a boolean")
    require(is_id(body["original_query_id"]), "original_query_id is malformed")
    if not body["idempotency_replayed"]:
        same(body["original_query_id"], body["query_id"], "original_query_id")


def typed_value(value):
    if type(value) is dict:
        forms = {"int": "-?[0-9]+", "real": "-?Infinity", "blob": "([0-9a-f]{2})*+"}
        forms["text"] = forms["blob"]
        require(len(value) == 1 and set(value) <= set(forms), "a typed value has an unlisted form")
        ((kind, text),) = value.items()
        require(matches(text, forms[kind]), f"a typed {kind} is malformed")
    elif type(value) is int:
        require(abs(value) <= v.MAX_SAFE, "an integer beyond 2^53-1 is sent as a number")
    else:
        require(value is None or type(value) in (str, float), "a value is not a typed value")


def typed_rows(body):
    for column in body["columns"]:
        closed(column, {"name", "type"}, what="a column")
    for row in body["rows"]:
        require(type(row) is list and len(row) == len(body["columns"]), "a row misfits the columns")
        for value in row:
            typed_value(value)


def typed_result(result):
    typed_rows(result)
    counter(result["rows_changed"], "rows_changed")
    typed_value(result["last_insert_rowid"])


def typed(body):
    results = body.get("results")
    closed(
        body,
        {"query_id", "outcome"} | (v.TYPED_RESULT_KEYS if results is None else {"results"}),
        v.TYPED_RESULT_KEYS,
    )
    outcome(body["outcome"])
    require(body["outcome"]["committed"] is not None, "a success has an unknown outcome")
    for result in results or ():
        closed(result, v.TYPED_RESULT_KEYS, what="a result")
    for result in [body] if results is None else results:
        typed_result(result)


def rows(body):
    require(type(body) is list, "the rows are not an array")
    for row in body:
        require(type(row) is dict and list(row) == list(body[0]), "the rows differ in their keys")
        for value in row.values():
            require(type(value) not in (dict, list, bool), "a row holds a value that SQL has not")


def page(body):
    closed(body, {"status", "rows", "next_cursor", "page"}, {"columns"})
    info, cursor = body["page"], body["next_cursor"]
    closed(info, v.PAGE_KEYS, what="page")
    closed(info["limits"], {"rows", "bytes", "tokens"}, what="limits")
    same(body["status"], "completed", "status")
    same(info["snapshot"], "retained_result", "snapshot")
    same(info["token_estimate"], "ceil(projected_json_bytes/4)", "token_estimate")
    same(info["row_count"], len(body["rows"]), "row_count")
    same(info["estimated_tokens"], (info["byte_count"] + 3) // 4, "estimated_tokens")
    counter(info["offset"], "offset")
    counter(info["total_rows"], "total_rows", least=info["offset"] + info["row_count"])
    counter(info["expires_at_ms"], "expires_at_ms", least=1)
    used = {"rows": "row_count", "bytes": "byte_count", "tokens": "estimated_tokens"}
    for limit, key in used.items():
        counter(info["limits"][limit], f"limits.{limit}", least=max(1, info[key]))
    if info["offset"] + info["row_count"] < info["total_rows"]:
        require(body["rows"] and matches(cursor, ".{1,2048}"), "a page before the last is stuck")
    else:
        same(cursor, None, "the last page's next_cursor")
    if "columns" in body:
        typed_rows(body)
    else:
        projected_rows(body["rows"], info)


def projected_rows(page_rows, info):
    """Clients encode the rows again, each in its own way, and must all get byte_count."""
    rows(page_rows)
    for row in page_rows:
        closed(row, info["projection"], what="a page's row")
        for value in row.values():
            if type(value) is float:
                require(value % 1 and abs(value) >= 1e-4, f"clients would write {value} apart")
    text = json.dumps(page_rows, ensure_ascii=False, separators=(",", ":"))
    same(info["byte_count"], len(text.encode()), "byte_count")
