/* tools/libmg/handle/call.c: requests to any other route. */
#include <stdlib.h>

#include "tools/libmg/clock.h"
#include "tools/libmg/handle/handle.h"
#include "tools/libmg/outcome.h"
#include "tools/libmg/reply/control.h"

struct caller {
	struct mgc_db *db;
	const struct mgc_call *call;
};

bool
path_check(const char *path, struct mgc_outcome *outcome)
{
	if (path == NULL || *path != '/')
		return outcome_usage(outcome, "a path starts with a slash");
	for (; *path != '\0'; path++)
		if ((signed char)*path <= ' ' || *path == '\x7f' || *path == '#')
			return outcome_usage(
			    outcome, "the path holds a character that must be escaped");
	return true;
}

static bool
check(const struct mgc_call *call, const char *method, struct mgc_outcome *outcome)
{
	if (*method == '\0' || method[strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")] != '\0')
		return outcome_usage(outcome, "a method is a word in capitals");
	if (call->timeout_ms < 0)
		return outcome_usage(outcome, "a timeout must not be negative");
	if (call->transfer != MGC_NO_TRANSFER && call->fd < 0)
		return outcome_usage(outcome, "a transfer needs a descriptor");
	if (call->transfer == MGC_UPLOAD && call->json != NULL)
		return outcome_usage(outcome, "a request has one body: JSON or an upload");
	return path_check(call->path, outcome);
}

static bool
tick(struct exchange *x)
{
	const struct caller *caller = x->arg;
	const struct mgc_call *call = caller->call;

	return !handle_closed(caller->db) &&
	    (call->progress == NULL || call->progress(call->arg, x->moved, x->total));
}

bool
mgc_call(struct mgc_db *db, const struct mgc_call *call, struct mgc_reply *reply,
    struct mgc_outcome *outcome)
{
	struct exchange x =
	    handle_exchange(db, call->method != NULL ? call->method : "GET", call->path);
	bool ok = false;

	outcome_clear(outcome);
	x.json = call->json;
	x.json_length = call->json != NULL ? strlen(call->json) : 0;
	x.transfer = call->transfer;
	x.fd = call->fd;
	x.limit = call->transfer == MGC_DOWNLOAD ? SIZE_MAX : RESULT_LIMIT;
	x.deadline_ns = deadline_after(
	    call->timeout_ms != 0 ? call->timeout_ms : db->family->transport_timeout_ms);
	x.tick = tick;
	x.arg = &(struct caller){ db, call };
	if (check(call, x.method, outcome) && handle_enter(db, outcome)) {
		ok = exchange_run(&x, &db->family->server, outcome) &&
		    (exchange_succeeded(&x) || control_refusal(&x.body, NULL, outcome));
		handle_leave(db);
	}
	if (!x.sent)
		receipt_unrun(&outcome->receipt, "");
	if (ok && call->transfer != MGC_NO_TRANSFER && call->progress != NULL)
		call->progress(call->arg, x.moved, x.total);
	if (call->transfer == MGC_DOWNLOAD && exchange_succeeded(&x))
		mg_buffer_free(&x.body);
	if (!mg_buffer_add(&x.body, "", 0) && ok)
		ok = outcome_no_memory(outcome);
	if (reply != NULL)
		*reply = (struct mgc_reply){ x.body.data, x.body.length, x.fields.data };
	else
		exchange_free(&x);
	return ok;
}

const char *
mgc_reply_header(const struct mgc_reply *reply, const char *name)
{
	return fields_find(reply->headers, name);
}

void
mgc_reply_free(struct mgc_reply *reply)
{
	free(reply->body);
	free(reply->headers);
	*reply = (struct mgc_reply){ 0 };
}
