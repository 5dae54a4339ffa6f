/* supervisor/front/admin/receipts.c: GET /admin/receipts. The backlog is searched on the loop, and
 * then the history on a thread, in slices, so that one long search does not hold up another. */
#include <bsd/stdlib.h>
#include <inttypes.h>
#include <sys/param.h>

#include "protocol/api/json.h"
#include "protocol/text/fingerprint.h"
#include "supervisor/front/admin/transfer.h"
#include "supervisor/net/routes.h"
#include "supervisor/server.h"
#include "supervisor/store/receipts/store.h"

#define DEFAULT_LIMIT 100
#define MOST_LISTINGS 32
#define OUTCOMES_PER_SLICE 50000

struct row {
	struct receipt_record record;
	int64_t stamp;
	bool undone;
};

struct filter {
	struct mg_id tenant, key, query_id;
	bool by_key, by_query_id, packed;
	char tenant_name[MG_NAME_SIZE];
	int64_t since_us;
};

struct listing {
	struct task task;
	struct receipts *receipts;
	struct request *request;
	struct filter filter;
	struct history_walk walk;
	struct history_state state;
	json_t *unsettled;
	int64_t latest; /* the last stamp given out when it began */
	struct forgotten forgotten;
	bool failed;
	struct mg_error error;
	size_t limit, count, slice_left;
	struct row rows[]; /* one more than the limit, to learn whether there is a next page */
};

static bool
matches(const struct filter *filter, const struct receipt_record *record)
{
	/* A bare outcome is no write, so it shows only to a move, or when its id is asked for. */
	if (record->bare && !filter->packed && !filter->by_query_id)
		return false;
	return (mg_id_is_zero(&filter->tenant) ||
		   (filter->packed && mg_id_is_zero(&record->tenant)) ||
		   mg_id_equal(&filter->tenant, &record->tenant)) &&
	    (filter->tenant_name[0] == '\0' ||
		strcmp(filter->tenant_name, record->tenant_name) == 0) &&
	    (!filter->by_key ||
		(receipt_has_key(record) && mg_id_equal(&filter->key, &record->key))) &&
	    (!filter->by_query_id || mg_id_equal(&filter->query_id, &record->status.id)) &&
	    record->time_us >= filter->since_us;
}

static bool
full(const struct listing *listing)
{
	return listing->count > listing->limit;
}

static void
consider(struct listing *listing, int64_t stamp, const struct receipt_record *record)
{
	if (!matches(&listing->filter, record))
		return;
	/* One id has one answer in each tenant. */
	for (size_t i = 0; listing->filter.by_query_id && i < listing->count; i++) {
		struct row *later = &listing->rows[i];

		if (!mg_id_equal(&later->record.tenant, &record->tenant))
			continue;
		if (outcome_displaces(&later->record, record))
			return;
		memmove(later, later + 1, (--listing->count - i) * sizeof *later);
		break;
	}
	listing->rows[listing->count++] = (struct row){ .record = *record, .stamp = stamp };
}

static bool
visit(void *arg, int64_t stamp, const struct receipt_record *record)
{
	struct listing *listing = arg;

	consider(listing, stamp, record);
	return !full(listing) && --listing->slice_left > 0;
}

static json_t *
describe_request(const struct receipt_record *record)
{
	return json_pack("{s:o, s:o, s:o, s:I, s:b}", "query_id", mg_json_id(&record->status.id),
	    "tenant", mg_json_text(record->tenant_name), "tenant_id", mg_json_id(&record->tenant),
	    "time_ms", (json_int_t)(record->time_us / 1000), "keyed", receipt_has_key(record));
}

/* Takes both references. */
static json_t *
merged(json_t *object, json_t *more)
{
	if (json_object_update_new(object, more) == 0)
		return object;
	json_decref(object);
	return NULL;
}

static json_t *
describe_row(const struct row *row)
{
	const struct mg_status *status = &row->record.status;
	json_t *verdict = json_pack("{s:s, s:s?, s:b, s:b, s:o}", "status", mg_status_name(status),
	    "error", status->code != MG_OK ? mg_codes[status->code].name : NULL, "undone",
	    row->undone, "replayed", row->record.replayed, "fingerprint",
	    row->record.fingerprint != 0
		? json_sprintf(MG_FINGERPRINT_FORMAT, row->record.fingerprint)
		: json_null());

	return merged(merged(describe_request(&row->record), verdict),
	    mg_envelope_build(&(struct mg_envelope){ .body = MG_BODY_OUTCOME, .status = *status }));
}

/* Takes both references. */
static json_t *
appended(json_t *array, json_t *item)
{
	if (json_array_append_new(array, item) == 0)
		return array;
	json_decref(array);
	return NULL;
}

/* A pre-cancel for all tenants goes along as the moving tenant's own. */
static json_t *
pack_row(const struct listing *listing, const struct row *row)
{
	struct receipt_record record = row->record;

	if (mg_id_is_zero(&record.tenant))
		record.tenant = listing->filter.tenant;
	return transfer_pack(&record);
}

static json_t *
describe_page(const struct listing *listing)
{
	const struct filter *filter = &listing->filter;
	int64_t since = MAX(listing->state.since, listing->forgotten.stamp);
	json_t *rows = json_array();

	since = MAX(since, listing->receipts->ledger.since);
	for (size_t i = 0; i < MIN(listing->count, listing->limit); i++)
		rows = appended(rows,
		    filter->packed ? pack_row(listing, &listing->rows[i])
				   : describe_row(&listing->rows[i]));
	if (filter->packed && !full(listing))
		rows = appended(
		    rows, transfer_pack_forgotten(&filter->tenant, listing->forgotten.date_ms));
	return json_pack("{s:o, s:O, s:o, s:o, s:o}", "receipts", rows, "unsettled",
	    listing->unsettled, "next",
	    full(listing) ? json_sprintf("%" PRId64, listing->rows[listing->limit - 1].stamp)
			  : json_null(),
	    "latest", json_sprintf("%" PRId64, listing->latest), "history_since_ms",
	    since != 0 ? json_integer(since / 1000) : json_null());
}

static void
finish(struct listing *listing)
{
	if (listing->failed)
		reply_problem(listing->request, 500, "%s", listing->error.message);
	else
		reply_json(listing->request, 200, describe_page(listing));
	listing->receipts->listings--;
	json_decref(listing->unsettled);
	free(listing);
}

static bool
complete(const struct listing *listing)
{
	return full(listing) || listing->walk.finished;
}

static bool
search_slice(struct listing *listing, struct history *history, struct mg_error *error)
{
	const struct mg_id *tenant = &listing->filter.tenant;

	listing->slice_left = OUTCOMES_PER_SLICE;
	if (!full(listing) && !history_walk(history, &listing->walk, error))
		return false;
	if (!complete(listing))
		return true;
	for (struct row *row = listing->rows; row < listing->rows + listing->count; row++)
		if (!history_undone(history, row->stamp, &row->record, &row->undone, error))
			return false;
	return history_state(history, &listing->state, error) &&
	    history_forgotten(
		history, mg_id_is_zero(tenant) ? NULL : tenant, &listing->forgotten, error);
}

static void
search_work(struct task *task)
{
	struct listing *listing = CONTAINER_OF(task, struct listing, task);
	struct history *history = &listing->receipts->lister.history;

	listing->failed = !history_begin_reads(history, &listing->error) ||
	    !search_slice(listing, history, &listing->error);
	history_end(history);
}

static void
search_done(struct task *task)
{
	struct listing *listing = CONTAINER_OF(task, struct listing, task);

	if (!listing->failed && !complete(listing) && listing->receipts->closing)
		listing->failed = !mg_fail(&listing->error, MG_QUERY_FAILED, "mgd is stopping");
	if (listing->failed || complete(listing))
		finish(listing);
	else
		offload_submit(listing->receipts->lister.thread, task);
}

/* Whatever is older than the backlog is in the history by now, and stays there. */
static void
search_memory(struct listing *listing)
{
	struct ledger *ledger = &listing->receipts->ledger;
	const struct passage *passage;

	listing->unsettled = json_array();
	TAILQ_FOREACH(passage, &ledger->open, link)
		if (matches(&listing->filter, &passage->record) &&
		    json_array_size(listing->unsettled) < listing->limit)
			listing->unsettled =
			    appended(listing->unsettled, describe_request(&passage->record));
	TAILQ_FOREACH_REVERSE(passage, &ledger->backlog, passage_list, link) {
		if (full(listing) || passage->stamp < listing->walk.since)
			break;
		if (passage->stamp < listing->walk.before) {
			listing->walk.before = passage->stamp;
			consider(listing, passage->stamp, &passage->record);
		}
	}
}

/* These two reply with the error if they fail. */
static bool
read_number(struct request *request, const char *name, int64_t least, int64_t most, int64_t *out)
{
	const char *text = request_argument(request, name), *problem = NULL;

	if (text != NULL)
		*out = strtonum(text, least, most, &problem);
	if (problem != NULL)
		reply_problem(request, 400,
		    "%s must be a whole number from %" PRId64 " to %" PRId64, name, least, most);
	return problem == NULL;
}

static bool
read_filter(struct request *request, struct filter *filter)
{
	const char *tenant = request_argument(request, "tenant");
	const char *key = request_argument(request, "key"), *id = request_argument(request, "id");
	int64_t since_ms = 0;

	if (tenant != NULL && !mg_tenant_name_valid(tenant)) {
		reply_problem(request, 400, "a tenant's name is " MG_TENANT_NAME_RULE);
		return false;
	}
	if (id != NULL && !mg_id_parse(id, strlen(id), &filter->query_id)) {
		reply_problem(request, 400, "a query id is 32 hex digits");
		return false;
	}
	if (!read_number(request, "since", 0, INT64_MAX / 1000, &since_ms))
		return false;
	filter->since_us = since_ms * 1000;
	filter->by_query_id = id != NULL;
	filter->by_key = key != NULL;
	filter->packed = request_argument(request, "packed") != NULL;
	if (key != NULL)
		filter->key = mg_id_hash(key, strlen(key));
	if (tenant != NULL)
		memcpy(filter->tenant_name, tenant, strlen(tenant) + 1);
	/* By id, so that a tenant's admin sees nothing of an earlier tenant with the same name. */
	filter->tenant = request->caller.tenant;
	if (mg_id_is_zero(&filter->tenant) && request->tenant_in_path && request->tenant != NULL)
		filter->tenant = request->tenant->id;
	return true;
}

static void
list_receipts(struct request *request)
{
	struct receipts *receipts = request->server->engine.receipts;
	int64_t limit = DEFAULT_LIMIT, before = INT64_MAX, after = 0;
	struct filter filter = { 0 };
	struct listing *listing = NULL;

	if (!read_filter(request, &filter) ||
	    !read_number(request, "limit", 1, TRANSFER_LIMIT, &limit) ||
	    !read_number(request, "before", 1, INT64_MAX, &before) ||
	    !read_number(request, "after", 0, INT64_MAX - 1, &after))
		return;
	if (receipts->listings < MOST_LISTINGS)
		listing = malloc(sizeof *listing + ((size_t)limit + 1) * sizeof(struct row));
	if (listing == NULL) {
		reply_problem(
		    request, 503, "too many listings of receipts are under way; try again");
		return;
	}
	*listing = (struct listing){ .task = { .work = search_work, .done = search_done },
		.receipts = receipts,
		.request = request,
		.filter = filter,
		.limit = (size_t)limit,
		.latest = receipts->ledger.last_stamp,
		.walk = { .index = filter.by_query_id ? BY_QUERY_ID
			: filter.by_key               ? BY_KEY
						      : BY_TIME,
		    .id = filter.by_query_id ? filter.query_id : filter.key,
		    .before = before,
		    .since = MAX(filter.since_us, after + 1),
		    .visit = visit,
		    .arg = listing } };
	receipts->listings++;
	search_memory(listing);
	if (receipts->has_history)
		offload_submit(receipts->lister.thread, &listing->task);
	else
		finish(listing);
}

const struct route receipt_routes[] = {
	{ "GET", "/admin/receipts", ACCESS_TENANT_ADMIN, list_receipts, 0 },
	{ "POST", "/admin/receipts", ACCESS_SERVER_ADMIN, transfer_accept, 0 },
	{ 0 },
};
