#include "supervisor/front/admin/transfer.h"

#include <sodium.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "supervisor/server.h"
#include "supervisor/store/receipts/store.h"

/* Well below the backlog at which this node's own writes are refused. */
#define ADOPTION_BACKLOG (2 * BATCH_SIZE)

struct parcel {
	struct delivery *delivery;
	struct receipt_record record;
};

struct delivery {
	struct request *request;
	struct sync_waiter waiter;
	struct mg_error error;
	size_t pending, added;
	struct parcel parcels[];
};

json_t *
transfer_pack(const struct receipt_record *record)
{
	uint8_t bytes[STORED_RECEIPT_SIZE];
	char hex[2 * sizeof bytes + 1];

	return json_string(
	    sodium_bin2hex(hex, sizeof hex, bytes, stored_receipt_encode(record, bytes)));
}

json_t *
transfer_pack_forgotten(const struct mg_id *tenant, int64_t date_ms)
{
	struct receipt_record record = { .tenant = *tenant, .status.id = mg_id_dated(date_ms) };

	mg_status_end(&record.status, MG_QUERY_OUTCOME_UNKNOWN);
	return transfer_pack(&record);
}

static bool
unpack(const json_t *hex, struct receipt_record *record)
{
	uint8_t bytes[STORED_RECEIPT_SIZE];
	size_t length;

	return json_is_string(hex) &&
	    sodium_hex2bin(bytes, sizeof bytes, json_string_value(hex), json_string_length(hex),
		NULL, &length, NULL) == 0 &&
	    stored_receipt_decode(bytes, length, record) && mg_status_terminal(&record->status);
}

static void
reply(struct sync_waiter *waiter, const struct mg_error *error)
{
	struct delivery *delivery = CONTAINER_OF(waiter, struct delivery, waiter);

	if (error != NULL)
		reply_problem(delivery->request, mg_codes[error->code].http, "%s", error->message);
	else
		reply_json(delivery->request, 200,
		    json_pack("{s:I}", "added", (json_int_t)delivery->added));
	free(delivery);
}

/* One that was known already may be from an attempt whose sync has not finished. */
static void
release(void *arg, const struct mg_error *error)
{
	struct delivery *delivery = arg;
	struct receipts *receipts = delivery->request->server->engine.receipts;

	if (error != NULL)
		delivery->error = *error;
	if (--delivery->pending > 0)
		return;
	delivery->waiter =
	    (struct sync_waiter){ .ticket = receipts->syncer.last_ticket, .done = reply };
	if (delivery->error.code != MG_OK)
		reply(&delivery->waiter, &delivery->error);
	else
		syncer_await(receipts, &delivery->waiter);
}

static bool
is_new(const struct receipt_record *record, const struct receipt_search *known)
{
	if (known->match == MATCH_ALL_TENANTS)
		return !receipt_is_pre_cancel(record);
	return known->match == MATCH_NONE || outcome_displaces(record, &known->record);
}

static void
keep_if_new(void *arg, const struct receipt_search *known, const struct mg_error *error)
{
	static const struct mg_error no_room = { MG_QUERY_REGISTRY_FULL,
		"no room for more receipts just now" };
	const struct parcel *parcel = arg;
	struct delivery *delivery = parcel->delivery;
	struct receipts *receipts = delivery->request->server->engine.receipts;

	if (error == NULL && is_new(&parcel->record, known)) {
		if (receipts->ledger.backlog_count >= ADOPTION_BACKLOG)
			error = &no_room;
		else
			delivery->added +=
			    syncer_adopt(receipts, &parcel->record, &delivery->error);
	}
	release(delivery, error);
}

static void
deliver(struct delivery *delivery, const json_t *list)
{
	struct server *server = delivery->request->server;
	size_t count = json_array_size(list);

	for (size_t i = 0; i < count; i++) {
		delivery->parcels[i].delivery = delivery;
		if (!unpack(json_array_get(list, i), &delivery->parcels[i].record))
			mg_fail(&delivery->error, MG_INVALID_QUERY_OPTIONS,
			    "receipt %zu is damaged, or from a later version", i);
	}
	for (size_t i = 0; i < count && delivery->error.code == MG_OK; i++) {
		struct parcel *parcel = &delivery->parcels[i];
		struct id_scope scope = { .id = parcel->record.status.id,
			.tenant = parcel->record.tenant };

		delivery->pending++;
		if (!mg_status_unknown(&parcel->record.status))
			receipts_find(server->engine.receipts, &scope, keep_if_new, parcel);
		else if (mg_id_date(&scope.id) != 0)
			receipts_note_forgotten(server->engine.receipts, &scope.tenant,
			    mg_id_date(&scope.id), release, delivery);
		else
			delivery->pending--;
	}
	release(delivery, NULL);
}

void
transfer_accept(struct request *request)
{
	json_t *body = request_json(request), *list = mg_json_get(body, "receipts");
	size_t count = json_array_size(list);
	struct delivery *delivery;

	if (body == NULL)
		return;
	if (!json_is_array(list) || count > TRANSFER_LIMIT + 1) {
		reply_problem(
		    request, 400, "receipts must be an array of at most %d", TRANSFER_LIMIT + 1);
	} else if ((delivery = calloc(1, sizeof *delivery + count * sizeof(struct parcel))) ==
	    NULL) {
		reply_json(request, 500, NULL);
	} else {
		delivery->request = request;
		delivery->pending = 1;
		deliver(delivery, list);
	}
	json_decref(body);
}
