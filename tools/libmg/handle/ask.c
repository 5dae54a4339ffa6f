/* tools/libmg/handle/ask.c: capabilities, ids, status and cancel.
 * No request here names a session: a query's receipt must be readable after its session is gone. */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/libmg/clock.h"
#include "tools/libmg/handle/handle.h"
#include "tools/libmg/outcome.h"
#include "tools/libmg/reply/control.h"

#define QUERY_PATH_SIZE (sizeof "/queries//cancel" + MGC_ID_SIZE)
/* A Date header counts whole seconds, and has been on its way for a while. */
#define LEAST_SKEW_MS 60000

void
id_new(int64_t skew_ms, char id[MGC_ID_SIZE])
{
	/* Only makes libsodium's first use safe among threads: its random numbers do not need it.
	 */
	int ignored __attribute__((unused)) = sodium_init();
	struct mg_id fresh = mg_id_dated(mg_unix_ms() + skew_ms);

	memcpy(id, mg_id_format(&fresh).text, MGC_ID_SIZE);
}

void
mgc_id_new(char id[MGC_ID_SIZE])
{
	id_new(0, id);
}

/* The server judges an id's age by its own clock. */
static void
note_clock(struct family *family, const struct exchange *x)
{
	const char *date = fields_find(x->fields.data, "Date");
	time_t seconds = date != NULL ? libcurl.getdate(date, NULL) : -1;
	int64_t skew_ms = (int64_t)seconds * 1000 - mg_unix_ms();

	if (seconds != -1)
		family->skew_ms = llabs(skew_ms) > LEAST_SKEW_MS ? skew_ms : 0;
}

bool
mgc_id_parse(const char *text, char id[MGC_ID_SIZE])
{
	struct mg_id parsed;

	if (text == NULL || !mg_id_parse(text, strlen(text), &parsed))
		return false;
	memcpy(id, mg_id_format(&parsed).text, MGC_ID_SIZE);
	return true;
}

static struct exchange
bound_by(const struct exchange *bounds, struct mgc_db *db, const char *method, const char *path)
{
	struct exchange x = handle_exchange(db, method, path);

	x.deadline_ns = bounds->deadline_ns;
	x.answer_ms = bounds->answer_ms;
	x.tick = bounds->tick;
	x.arg = bounds->arg;
	x.wake_fd = bounds->wake_fd;
	return x;
}

/* A 404 is an old server, unless the path names a tenant. */
static bool
read_features(const struct mgc_db *db, const struct exchange *x, struct mgc_features *features,
    struct mgc_outcome *outcome)
{
	*features = (struct mgc_features){ 0 };
	if (x->status == 404 && *db->prefix != '\0')
		return outcome_fail(outcome, MGC_REFUSED, "NOT_FOUND",
		    "there is no tenant \"%s\", or the credential is another tenant's",
		    strrchr(db->prefix, '/') + 1);
	if (x->status == 404 && strstr(db->family->server.url.data, "/t/") == NULL)
		return true;
	if (x->status / 100 == 4)
		return control_refusal(&x->body, NULL, outcome);
	return (x->status == 200 && control_capabilities(&x->body, features)) ||
	    outcome_invalid_reply(outcome);
}

void
handle_set_features(struct mgc_db *db, const struct mgc_features *features)
{
	pthread_mutex_lock(&db->family->lock);
	db->features_known = features->cancellation;
	db->features = *features;
	pthread_mutex_unlock(&db->family->lock);
}

/* Each tenant's handle asks for itself, since a proxy may send tenants to different servers. */
static struct mgc_db *
features_owner(struct mgc_db *db)
{
	return *db->session_id != '\0' ? db->parent : db;
}

bool
handle_knows_features(struct mgc_db *db)
{
	bool known;

	pthread_mutex_lock(&db->family->lock);
	known = features_owner(db)->features_known;
	pthread_mutex_unlock(&db->family->lock);
	return known;
}

bool
handle_features(struct mgc_db *db, const struct exchange *bounds, bool afresh,
    struct mgc_features *features, struct mgc_outcome *outcome)
{
	struct mgc_db *owner = features_owner(db);
	struct family *family = db->family;
	struct exchange x;
	bool known;

	pthread_mutex_lock(&family->lock);
	known = owner->features_known && !afresh;
	*features = owner->features;
	pthread_mutex_unlock(&family->lock);
	if (known)
		return true;
	x = bound_by(bounds, db, "GET", "/capabilities");
	known =
	    exchange_run(&x, &family->server, outcome) && read_features(db, &x, features, outcome);
	note_clock(family, &x);
	exchange_free(&x);
	if (known)
		handle_set_features(owner, features);
	return known;
}

bool
feature_require(bool present, const char *name, struct mgc_outcome *outcome)
{
	return present ||
	    outcome_fail(outcome, MGC_UNSUPPORTED, "CAPABILITY_UNSUPPORTED",
		"the server lacks the capability %s, or has another version of it", name);
}

bool
mgc_capabilities(struct mgc_db *db, struct mgc_features *features, struct mgc_outcome *outcome)
{
	struct exchange bounds = handle_exchange(db, NULL, NULL);
	bool ok;

	outcome_clear(outcome);
	if (!handle_enter(db, outcome))
		return false;
	ok = handle_features(db, &bounds, false, features, outcome);
	handle_leave(db);
	return ok;
}

static bool
read_answer(
    const struct exchange *x, enum mg_body body, const char *query_id, struct mgc_outcome *outcome)
{
	struct report report;

	if (control_read(&x->body, body, query_id, &report) &&
	    mg_envelope_http_status(&report.envelope) == (unsigned)x->status) {
		*outcome = report.outcome;
		outcome->kind = MGC_OK;
		outcome->http_status = x->status;
		return true;
	}
	if (x->status >= 400 && control_read(&x->body, MG_BODY_ERROR, query_id, &report)) {
		TEXT_SET(outcome->receipt.cancel_outcome, report.outcome.receipt.cancel_outcome);
		return outcome_fail(
		    outcome, MGC_REFUSED, report.outcome.code, "%s", report.outcome.message);
	}
	if (x->status == 401 || x->status == 403 || x->status == 404)
		return control_refusal(&(struct mg_buffer){ 0 }, NULL, outcome);
	return outcome_invalid_reply(outcome);
}

bool
handle_ask(struct mgc_db *db, const struct exchange *bounds, enum mg_body body,
    const char *query_id, struct mgc_outcome *outcome)
{
	bool cancel = body == MG_BODY_CANCEL, ok;
	char path[QUERY_PATH_SIZE] = "";
	struct exchange x = bound_by(bounds, db, cancel ? "POST" : "GET", path);

	snprintf(path, sizeof path, "/queries/%s%s", query_id, cancel ? "/cancel" : "");
	outcome_clear(outcome);
	receipt_unknown(&outcome->receipt, query_id);
	ok = exchange_run(&x, &db->family->server, outcome) &&
	    read_answer(&x, body, query_id, outcome);
	note_clock(db->family, &x);
	exchange_free(&x);
	return ok;
}

static bool
check_and_ask(struct mgc_db *db, enum mg_body body, const char *text, struct mgc_outcome *outcome)
{
	struct exchange bounds = handle_exchange(db, NULL, NULL);
	struct mgc_features features;
	char id[MGC_ID_SIZE];
	bool ok;

	outcome_clear(outcome);
	if (!mgc_id_parse(text, id))
		return outcome_usage(outcome, "a query id is 32 hex digits");
	if (!handle_enter(db, outcome))
		return false;
	ok = handle_features(db, &bounds, false, &features, outcome) &&
	    feature_require(features.cancellation, "sql_cancellation", outcome) &&
	    handle_ask(db, &bounds, body, id, outcome);
	handle_leave(db);
	return ok;
}

bool
mgc_status(struct mgc_db *db, const char *query_id, struct mgc_outcome *outcome)
{
	return check_and_ask(db, MG_BODY_STATUS, query_id, outcome);
}

bool
mgc_cancel(struct mgc_db *db, const char *query_id, struct mgc_outcome *outcome)
{
	return check_and_ask(db, MG_BODY_CANCEL, query_id, outcome);
}
