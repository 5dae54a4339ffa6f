/* tools/libmg/handle/session.c: beginning and ending sessions. */
#include <stdio.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "tools/libmg/handle/handle.h"
#include "tools/libmg/outcome.h"
#include "tools/libmg/reply/control.h"

static bool
read_session_id(const struct exchange *x, struct mgc_db *session, struct mgc_outcome *outcome)
{
	json_auto_t *body = control_parse(&x->body);

	return mgc_id_parse(
		   mg_json_cstring(json_object_get(body, "session_id")), session->session_id) ||
	    outcome_invalid_reply(outcome);
}

static bool
session_begin(struct mgc_db *session, struct mgc_outcome *outcome)
{
	struct exchange x = handle_exchange(session, "POST", "/sessions");
	struct family *family = session->family;
	bool ok = exchange_run(&x, &family->server, outcome);

	if (ok && !exchange_succeeded(&x))
		ok = control_refusal(&x.body,
		    x.status == 503 ? "the server is at max_sessions, or is draining" : NULL,
		    outcome);
	if ((ok = ok && read_session_id(&x, session, outcome))) {
		pthread_mutex_lock(&family->lock);
		LIST_INSERT_HEAD(&family->sessions, session, link);
		pthread_mutex_unlock(&family->lock);
	}
	exchange_free(&x);
	return ok;
}

struct mgc_db *
mgc_session(struct mgc_db *parent, struct mgc_outcome *outcome)
{
	struct mgc_db *session;

	outcome_clear(outcome);
	receipt_unrun(&outcome->receipt, "");
	if (!handle_enter(parent, outcome))
		return NULL;
	session = handle_derive(parent, outcome);
	if (session != NULL && !session_begin(session, outcome)) {
		handle_release(session);
		session = NULL;
	}
	handle_leave(parent);
	return session;
}

void
session_end(struct mgc_db *session)
{
	char path[sizeof "/sessions/" + MGC_ID_SIZE] = "";
	struct exchange x = handle_exchange(session, "DELETE", path);
	struct mgc_outcome ignored;

	snprintf(path, sizeof path, "/sessions/%s", session->session_id);
	x.tick = NULL;
	x.no_revive = true;
	exchange_run(&x, &session->family->server, &ignored);
	exchange_free(&x);
	session->transaction = MGC_TRANSACTION_NONE;
}

void
session_abandon(struct mgc_db *session)
{
	bool open;

	pthread_mutex_lock(&session->family->lock);
	if ((open = !handle_closed(session))) {
		session->closed = true;
		LIST_REMOVE(session, link);
	}
	pthread_mutex_unlock(&session->family->lock);
	if (open)
		session_end(session);
}

void
session_drop_blocks(struct mgc_db *session, const struct block *kept)
{
	while (session->innermost != kept) {
		struct block *block = session->innermost;

		session->innermost = block->outer;
		free(block);
	}
}

void
session_owe_abort(struct mgc_db *db)
{
	enum mgc_transaction open = MGC_TRANSACTION_OPEN;

	if (db->transaction == MGC_TRANSACTION_NONE)
		return;
	db->abort_owed = true;
	atomic_compare_exchange_strong(&db->transaction, &open, MGC_TRANSACTION_FAILED);
}

enum mgc_transaction
mgc_transaction_state(const struct mgc_db *db)
{
	return db->transaction;
}

const char *
mgc_session_id(const struct mgc_db *db)
{
	return db->session_id;
}
