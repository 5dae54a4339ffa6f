#include "supervisor/receipts/transfer.h"

#include <sodium.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "supervisor/receipts/store.h"

struct parcel {
	struct delivery *delivery;
	struct receipt_record record;
};

struct delivery {
	struct request *request;
	struct receipt_entry barrier;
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

static bool
unpack(const json_t *hex, struct receipt_record *record)
{
	uint8_t bytes[STORED_RECEIPT_SIZE];
	size_t length;

	return json_is_string(hex) &&
	    sodium_hex2bin(bytes, sizeof bytes, json_string_value(hex), json_string_length(hex),
		NULL, &length, NULL) == 0 &&
	    stored_receipt_decode(bytes, length, record) && mg_status_terminal(&record->status) &&
	    !mg_status_unknown(&record->status);
}

static void
reply(struct receipt_entry *barrier)
{
	struct delivery *delivery = CONTAINER_OF(barrier, struct delivery, barrier);
	const struct mg_error *error = &delivery->error;

	if (error->code != MG_OK)
		reply_problem(delivery->request, mg_codes[error->code].http, "%s", error->message);
	else
		reply_json(delivery->request, 200,
		    json_pack("{s:I}", "added", (json_int_t)delivery->added));
	free(delivery);
}

/* One that was known already may be from an attempt whose sync has not finished. */
static void
release(struct delivery *delivery)
{
	if (--delivery->pending > 0)
		return;
	delivery->barrier.durable = reply;
	if (delivery->error.code != MG_OK ||
	    !syncer_await(delivery->request->server->receipts, &delivery->barrier))
		reply(&delivery->barrier);
}

static void
keep_if_new(void *arg, const struct receipt_record *known, const struct mg_error *error)
{
	const struct parcel *parcel = arg;
	struct delivery *delivery = parcel->delivery;

	if (error != NULL)
		delivery->error = *error;
	else if (known == NULL || outcome_displaces(&parcel->record, known))
		delivery->added += syncer_adopt(
		    delivery->request->server->receipts, &parcel->record, &delivery->error);
	release(delivery);
}

static void
deliver(struct delivery *delivery, const json_t *list)
{
	size_t count = json_array_size(list);

	for (size_t i = 0; i < count; i++) {
		delivery->parcels[i].delivery = delivery;
		if (!unpack(json_array_get(list, i), &delivery->parcels[i].record))
			mg_fail(&delivery->error, MG_INVALID_QUERY_OPTIONS,
			    "receipt %zu is damaged, or from a later version", i);
	}
	for (size_t i = 0; i < count && delivery->error.code == MG_OK; i++) {
		struct parcel *parcel = &delivery->parcels[i];

		delivery->pending++;
		receipts_find(
		    delivery->request->server, &parcel->record.status.id, keep_if_new, parcel);
	}
	release(delivery);
}

void
transfer_accept(struct request *request)
{
	json_t *body = request_json(request), *list = mg_json_get(body, "receipts");
	size_t count = json_array_size(list);
	struct delivery *delivery;

	if (body == NULL)
		return;
	if (!json_is_array(list) || count > TRANSFER_LIMIT) {
		reply_problem(
		    request, 400, "receipts must be an array of at most %d", TRANSFER_LIMIT);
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
