#include "tools/libmg/reply/control.h"

#include "tests/clients/parsing/parsing.h"

#define ID "0123456789abcdef0123456789abcdef"
#define FIELDS \
	"'committed':true,'committed_statements':2,'last_commit_epoch':42," \
	"'last_commit_epoch_text':'42','first_commit_statement_index':0," \
	"'last_commit_statement_index':1,'completed_statements':2,'statement_index':2"
#define NO_FIELDS \
	"'committed':false,'committed_statements':0,'last_commit_epoch':null," \
	"'last_commit_epoch_text':null,'first_commit_statement_index':null," \
	"'last_commit_statement_index':null,'completed_statements':0,'statement_index':0"
#define NULL_FIELDS \
	"'committed':null,'committed_statements':null,'last_commit_epoch':null," \
	"'last_commit_epoch_text':null,'first_commit_statement_index':null," \
	"'last_commit_statement_index':null,'completed_statements':null,'statement_index':null"
#define HEAD(status, fields, serialization) \
	"{'query_id':'" ID "','status':'" status "','terminal_state':'" status "'," fields \
	",'outcome':{" fields ",'serialization':'" serialization "'},'retryable':false,"
#define FINISHED(state) \
	"'server_state':'" state \
	"','cancel_outcome':'already_finished','cancellation_reason':'none',"

/* Written out by hand, so that a fault in the table of keys cannot hide on both sides. */
static const struct sample {
	enum mg_body body;
	const char *text;
} error = { MG_BODY_ERROR,
	HEAD("partially_committed", FIELDS, "not_started")
	    FINISHED("failed") "'error':{'code':'SQL_ERROR','message':'no','query_id':'" ID
			       "','committed':true,'retryable':false}}" },
  status = { MG_BODY_STATUS,
	  HEAD("committed", FIELDS, "succeeded")
	      FINISHED("completed") "'state':'completed','terminal_error':null}" },
  failed = { MG_BODY_STATUS,
	  HEAD("failed_before_commit", NO_FIELDS, "not_started") FINISHED(
	      "failed") "'state':'failed','terminal_error':{'code':'SQL_ERROR','category':'execution'}}" },
  unknown = { MG_BODY_STATUS,
	  HEAD("outcome_unknown", NULL_FIELDS, "unknown") FINISHED(
	      "failed") "'state':'failed','terminal_error':{'code':'QUERY_OUTCOME_UNKNOWN','category':'execution'}}" },
  receipt = { MG_BODY_RECEIPT,
	  HEAD("committed", FIELDS, "succeeded") FINISHED(
	      "completed") "'terminal_error':null,'original_query_id':'" ID
			   "','idempotency_replayed':false,"
			   "'idempotency_persisted':true,'idempotency_expires_at_ms':1800000000000}" },
  cancel = { MG_BODY_CANCEL,
	  "{'query_id':'" ID "','state':'commit_critical','cancel_outcome':'too_late'}" };

/* Every "from" in the sample becomes "to". No code means that the body must be refused. */
static const struct edit {
	const struct sample *sample;
	const char *from, *to, *code;
	enum mgc_committed committed;
} edits[] = {
	{ &status, "{'q",
	    "{'operation':'INSERT','session_id':null,'trace':{'queue_duration_us':1},'q", "",
	    MGC_COMMITTED_YES },
	{ &status, "42,'last_commit_epoch_text':'42'",
	    "null,'last_commit_epoch_text':'18446744073709551615'", "", MGC_COMMITTED_YES },
	{ &error, "SQL_ERROR", "A_NEWER_CODE", "A_NEWER_CODE", MGC_COMMITTED_YES },
	{ &error, "'query_id'", "'max_rows':5,'query_id'", "SQL_ERROR", MGC_COMMITTED_YES },
	{ &error, "'already_finished'", "null", "SQL_ERROR", MGC_COMMITTED_YES },
	{ &failed, "{'code':'SQL_ERROR','category':'execution'}", "null", "QUERY_FAILED",
	    MGC_COMMITTED_NO },
	{ &unknown, "{", "{", "QUERY_OUTCOME_UNKNOWN", MGC_COMMITTED_UNKNOWN },
	{ &cancel, "{", "{", "", MGC_COMMITTED_UNKNOWN },
#define REFUSED(sample, from, to) \
	{ \
		&(sample), from, to, NULL, MGC_COMMITTED_UNKNOWN \
	}
	REFUSED(status, "'retryable':false", "'retryable':false,'retryable':false"),
	REFUSED(status, "42", "9007199254740993"),
	REFUSED(status, "42,'last_commit_epoch_text':'42'",
	    "null,'last_commit_epoch_text':'18446744073709551616'"),
	REFUSED(status, "'42'", "'042'"),
	REFUSED(status, ":42", ":42.0"),
	REFUSED(status, ":42", ":null"),
	REFUSED(status, "'committed_statements':2", "'committed_statements':3"),
	REFUSED(status, "'committed_statements':2", "'committed_statements':4294967298"),
	REFUSED(status, "'completed_statements':2", "'completed_statements':4"),
	REFUSED(status, "'committed':true", "'committed':false"),
	REFUSED(status, "'none'", "'deadline'"),
	REFUSED(status, ID, "1123456789abcdef0123456789abcdef"),
	REFUSED(status, "null}", "null} x"),
	REFUSED(error, "SQL_ERROR", "not a code"),
	REFUSED(error, "SQL_ERROR", "QUERY_CANCELLED"),
	REFUSED(error, "SQL_ERROR", "QUERY_OUTCOME_UNKNOWN"),
	REFUSED(error, "'retryable':false", "'retryable':true"),
	REFUSED(error, "partially_committed", "committed"),
	REFUSED(error, "'no'", "' '"),
	REFUSED(error, "'no'", "'\xff'"),
	REFUSED(error, "'no'", "'\\u00a0\\u3000\\u0001'"),
	REFUSED(failed, "SQL_ERROR", "COMMIT_OUTCOME"),
	REFUSED(failed, "SQL_ERROR", "DEADLINE_EXCEEDED"),
	REFUSED(unknown, "'committed':null", "'committed':false"),
	REFUSED(unknown, "{'code':'QUERY_OUTCOME_UNKNOWN','category':'execution'}", "null"),
	REFUSED(receipt, "'original_query_id':'0", "'original_query_id':'1"),
	REFUSED(receipt, "1800000000000", "0"),
	REFUSED(cancel, "too_late", "accepted"),
};

static struct mg_buffer
spell(const char *text, const char *from, const char *to)
{
	struct mg_buffer out = { 0 };
	const char *found;

	CHECK_THAT(strstr(text, from) != NULL, "%s", from);
	for (; (found = strstr(text, from)) != NULL; text = found + strlen(from))
		mg_buffer_printf(&out, "%.*s%s", (int)(found - text), text, to);
	CHECK(mg_buffer_puts(&out, text));
	for (char *quote = out.data; (quote = strchr(quote, '\'')) != NULL;)
		*quote = '"';
	return out;
}

static void
check_edit(const struct edit *edit)
{
	struct mg_buffer text = spell(edit->sample->text, edit->from, edit->to);
	struct report report;

	CHECK_THAT(control_read(&text, edit->sample->body, ID, &report) == (edit->code != NULL),
	    "%s", text.data);
	CHECK_TEXT(report.outcome.code, edit->code != NULL ? edit->code : "");
	CHECK_THAT(report.outcome.receipt.committed == edit->committed, "%s", text.data);
	mg_buffer_free(&text);
}

/* A key may be added to this object of the body, but none taken from it or given another type. */
static void
check_keys(json_t *body, json_t *object, enum mg_body kind)
{
	json_t *original = json_copy(object), *value;
	struct report report;
	const char *key;

	json_object_set_new(object, "surprise", json_null());
	CHECK(control_decode(body, kind, ID, &report));
	json_object_del(object, "surprise");
	json_object_foreach(original, key, value) {
		json_object_del(object, key);
		CHECK_THAT(!control_decode(body, kind, ID, &report), "without %s", key);
		json_object_set_new(object, key, json_real(0.5));
		CHECK_THAT(!control_decode(body, kind, ID, &report), "with a real as %s", key);
		json_object_set(object, key, value);
		if (json_is_object(value))
			check_keys(body, value, kind);
	}
	CHECK(control_decode(body, kind, ID, &report));
	json_decref(original);
}

/* Whatever the server builds is read back as what it was built from. */
static void
check_round_trip(struct mg_envelope *e)
{
	json_t *body = mg_envelope_build(e);
	struct report report;

	CHECK_THAT(control_decode(body, e->body, ID, &report), "%s", json_dumps(body, 0));
	CHECK((report.outcome.receipt.committed == MGC_COMMITTED_YES) ==
	    mg_status_committed(&e->status));
	CHECK(e->body == MG_BODY_CANCEL || report.envelope.status.code == e->status.code);
	json_decref(body);
}

static void
check_all_bodies(const struct mg_status *of)
{
	check_round_trip(&(struct mg_envelope){ MG_BODY_STATUS, .status = *of });
	if (of->code != MG_OK)
		check_round_trip(
		    &(struct mg_envelope){ MG_BODY_ERROR, .status = *of, .message = "m" });
	for (enum mg_cancel said = 0; said < MG_CANCEL_PRE; said++)
		check_round_trip(
		    &(struct mg_envelope){ MG_BODY_CANCEL, .status = *of, .cancel = said });
}

static void
check_every_status(struct mg_receipt progress)
{
	static const enum mg_code codes[] = { MG_OK, MG_SQL_ERROR, MG_SERIALIZATION_FAILED,
		MG_RESULT_LIMIT_EXCEEDED, MG_IDEMPOTENCY_STORE_FULL, MG_QUERY_OUTCOME_UNKNOWN };
	struct mg_status of = { .receipt = progress };

	CHECK(mg_id_parse(ID, strlen(ID), &of.id));
	for (of.state = MG_PLANNING; of.state < MG_COMPLETED; of.state++) {
		of.reason = of.state == MG_CANCELLING ? MG_REASON_REQUEST : MG_REASON_NONE;
		check_all_bodies(&of);
	}
	for (size_t i = 0; i < COUNT(codes); i++) {
		mg_status_end(&of, codes[i]);
		check_all_bodies(&of);
	}
	for (enum mg_reason reason = MG_REASON_DEADLINE; reason < MG_NREASONS; reason++) {
		mg_status_cancel(&of, reason);
		check_all_bodies(&of);
	}
}

static void
rename_code(json_t *object, bool retryable)
{
	json_object_set_new(object, "code", json_string("A_NEWER_CODE"));
	json_object_set_new(object, "category", json_string("newer"));
	json_object_set_new(object, "retryable", json_boolean(retryable));
}

/* A newer server ends a query as it would with the known code, but has other words for it. */
static void
check_newer_code(enum mg_body in, enum mg_code known, enum mgc_kind kind, bool retryable)
{
	struct mg_envelope e = { in, .message = "m" };
	struct report report;
	json_t *body;

	CHECK(mg_id_parse(ID, strlen(ID), &e.status.id));
	if (kind == MGC_CANCELLED || kind == MGC_TIMEOUT)
		mg_status_cancel(
		    &e.status, kind == MGC_TIMEOUT ? MG_REASON_DEADLINE : MG_REASON_REQUEST);
	else
		mg_status_end(&e.status, known);
	body = mg_envelope_build(&e);
	rename_code(
	    json_object_get(body, in == MG_BODY_ERROR ? "error" : "terminal_error"), retryable);
	json_object_set_new(body, "retryable", json_boolean(retryable));
	if (kind == MGC_CANCELLED)
		json_object_set_new(body, "cancellation_reason", json_string("a_newer_reason"));
	CHECK_THAT(control_decode(body, in, ID, &report), "%s", json_dumps(body, 0));
	CHECK_TEXT(report.outcome.code, "A_NEWER_CODE");
	CHECK(report.outcome.kind == kind && report.outcome.receipt.retryable == retryable);
	CHECK(control_kind(report.outcome.code, &report.outcome.receipt) == kind);
	CHECK(report.outcome.receipt.committed ==
	    (kind == MGC_OUTCOME_UNKNOWN ? MGC_COMMITTED_UNKNOWN : MGC_COMMITTED_NO));
	json_decref(body);
}

void
test_control(void)
{
	const struct sample samples[] = { error, status, failed, unknown, receipt, cancel };

	for (size_t i = 0; i < COUNT(edits); i++)
		check_edit(&edits[i]);
	for (size_t i = 0; i < COUNT(samples); i++) {
		struct mg_buffer text = spell(samples[i].text, "{", "{");
		json_t *body = control_parse(&text);

		check_keys(body, body, samples[i].body);
		json_decref(body);
		mg_buffer_free(&text);
	}
	for (enum mg_body in = MG_BODY_STATUS; in <= MG_BODY_ERROR; in++) {
		check_newer_code(in, MG_SQL_ERROR, MGC_SQL, false);
		check_newer_code(in, MG_SQL_ERROR, MGC_SQL, true);
		check_newer_code(in, MG_QUERY_CANCELLED, MGC_CANCELLED, true);
		check_newer_code(in, MG_DEADLINE_EXCEEDED, MGC_TIMEOUT, false);
		check_newer_code(in, MG_QUERY_OUTCOME_UNKNOWN, MGC_OUTCOME_UNKNOWN, false);
	}
	check_every_status((struct mg_receipt){ 0 });
	check_every_status((struct mg_receipt){ UINT64_MAX, 2, 0, 1, 2, 2, 0 });
}
