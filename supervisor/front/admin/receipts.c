/* supervisor/front/admin/receipts.c: /admin/receipts lists outcomes, and takes another node's. */
#include <inttypes.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "protocol/text/fingerprint.h"
#include "supervisor/front/admin/common.h"
#include "supervisor/service/credentials/credential.h"
#include "supervisor/store/receipts/import.h"
#include "supervisor/store/receipts/list.h"

#define DEFAULT_LIMIT 100
/* The most in one request or one page, apart from the one that says what is forgotten. */
#define MOST_RECEIPTS 1000

static const char *
name_among(struct auth *auth, const struct mg_id *tenant, const struct mg_id *owner)
{
	struct credential *credential = NULL;

	while ((credential = credential_next(auth, tenant, credential)) != NULL)
		if (mg_id_equal(&credential->grant.principal.owner, owner))
			return credential->grant.principal.name;
	return NULL;
}

/* Its name while it has a credential, and afterwards its id. */
static json_t *
describe_owner(struct auth *auth, const struct receipt_record *record)
{
	const char *name = local_admin.name;

	if (!mg_id_equal(&record->owner, &local_admin.owner) &&
	    (name = name_among(auth, &record->tenant, &record->owner)) == NULL &&
	    (name = name_among(auth, &(struct mg_id){ 0 }, &record->owner)) == NULL)
		return mg_json_id(&record->owner);
	return mg_json_text(name);
}

static json_t *
describe_request(struct auth *auth, const struct receipt_record *record)
{
	return json_pack("{s:o, s:o, s:o, s:o, s:I, s:b}", "query_id",
	    mg_json_id(&record->status.id), "tenant", mg_json_text(record->tenant_name),
	    "tenant_id", mg_json_id(&record->tenant), "owner", describe_owner(auth, record),
	    "time_ms", (json_int_t)(record->time_us / 1000), "keyed", receipt_has_key(record));
}

static json_t *
describe_rows(const struct receipt_record *record)
{
	uint32_t changed = record->status.receipt.changed;

	if (record->replayed || !mg_status_committed(&record->status))
		return json_integer(0);
	return changed != 0 ? json_integer(changed - 1) : json_null();
}

static json_t *
describe_row(struct auth *auth, const struct receipt_row *row)
{
	const struct mg_status *status = &row->record.status;
	json_t *outcome =
	    json_pack("{s:s, s:s?, s:b, s:b, s:o, s:o}", "status", mg_status_name(status), "error",
		status->code != MG_OK ? mg_codes[status->code].name : NULL, "undone", row->undone,
		"replayed", row->record.replayed, "rows_changed", describe_rows(&row->record),
		"fingerprint",
		row->record.fingerprint != 0
		    ? json_sprintf(MG_FINGERPRINT_FORMAT, row->record.fingerprint)
		    : json_null());

	return json_merged(json_merged(describe_request(auth, &row->record), outcome),
	    mg_envelope_build(&(struct mg_envelope){ .body = MG_BODY_OUTCOME, .status = *status }));
}

static void
reply_page(void *arg, const struct receipt_page *page, const struct mg_error *error)
{
	struct request *request = arg;
	struct auth *auth = request->service->auth;
	json_t *rows, *unsettled;

	if (error != NULL) {
		reply_error(request, error);
		return;
	}
	rows = json_array();
	for (size_t i = 0; i < page->count; i++)
		rows = json_appended(rows,
		    page->filter->for_move
			? json_string(
			      receipt_pack(&page->rows[i].record, &page->filter->tenant).hex)
			: describe_row(auth, &page->rows[i]));
	if (page->filter->for_move && page->next == 0)
		rows = json_appended(rows,
		    json_string(
			receipt_pack_forgotten(&page->filter->tenant, page->forgotten_ms).hex));
	unsettled = json_array();
	for (size_t i = 0; i < page->unsettled_count; i++)
		unsettled = json_appended(unsettled, describe_request(auth, &page->unsettled[i]));
	reply_json(request, 200,
	    json_pack("{s:o, s:o, s:o, s:o, s:o}", "receipts", rows, "unsettled", unsettled, "next",
		page->next != 0 ? json_sprintf("%" PRId64, page->next) : json_null(), "latest",
		json_sprintf("%" PRId64, page->latest), "history_since_ms",
		page->since_us != 0 ? json_integer(page->since_us / 1000) : json_null()));
}

/* Replies with the error if it fails. */
static bool
read_filter(struct request *request, struct receipt_filter *filter)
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
	if (!request_number(request, "since", 0, INT64_MAX / 1000, &since_ms))
		return false;
	filter->since_us = since_ms * 1000;
	filter->by_query_id = id != NULL;
	filter->by_key = key != NULL;
	if (key != NULL)
		filter->key = mg_id_hash(key, strlen(key));
	if (tenant != NULL)
		memcpy(filter->tenant_name, tenant, strlen(tenant) + 1);
	if (request->tenant_in_path && request->tenant != NULL)
		filter->tenant = request->tenant->id;
	return true;
}

static void
list_receipts(struct request *request)
{
	struct receipt_filter filter = { .before = INT64_MAX };
	int64_t limit = DEFAULT_LIMIT;

	if (!read_filter(request, &filter) || !request_flag(request, "packed", &filter.for_move) ||
	    !request_number(request, "limit", 1, MOST_RECEIPTS, &limit) ||
	    !request_number(request, "before", 1, INT64_MAX, &filter.before) ||
	    !request_number(request, "after", 0, INT64_MAX - 1, &filter.after))
		return;
	filter.limit = (size_t)limit;
	admin_list_receipts(
	    request->service->admin, &request->caller, &filter, reply_page, request);
}

static void
reply_added(void *arg, size_t added, const struct mg_error *error)
{
	if (error != NULL)
		reply_error(arg, error);
	else
		reply_json(arg, 200, json_pack("{s:I}", "added", (json_int_t)added));
}

/* Replies with the error if it fails. */
static bool
unpack_all(struct request *request, const json_t *list, struct receipt_record *out)
{
	for (size_t i = json_array_size(list); i-- > 0;) {
		const json_t *hex = json_array_get(list, i);

		if (!json_is_string(hex) ||
		    !receipt_unpack(json_string_value(hex), json_string_length(hex), &out[i])) {
			reply_problem(
			    request, 400, "receipt %zu is damaged, or from a later version", i);
			return false;
		}
	}
	return true;
}

static void
import_receipts(struct request *request)
{
	json_t *body = request_json(request), *list = mg_json_get(body, "receipts");
	size_t count = json_array_size(list);
	struct receipt_record *records = NULL;

	if (body == NULL)
		return;
	if (!json_is_array(list) || count > MOST_RECEIPTS + 1)
		reply_problem(
		    request, 400, "receipts must be an array of at most %d", MOST_RECEIPTS + 1);
	else if ((records = calloc(count + 1, sizeof *records)) == NULL)
		reply_json(request, 500, NULL);
	else if (unpack_all(request, list, records))
		receipts_import(
		    request->service->engine->receipts, records, count, reply_added, request);
	free(records);
	json_decref(body);
}

const struct route receipt_routes[] = {
	{ "GET", "/admin/receipts", ACCESS_MONITOR, list_receipts,
	    .arguments =
		NAMES("tenant", "key", "id", "since", "limit", "before", "after", "packed") },
	{ "POST", "/admin/receipts", ACCESS_SERVER_ADMIN, import_receipts,
	    .keys = NAMES("receipts") },
	{ 0 },
};
