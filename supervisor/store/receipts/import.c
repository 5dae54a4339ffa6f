#include "supervisor/store/receipts/import.h"

#include <sodium.h>
#include <stdlib.h>

#include "supervisor/store/receipts/store.h"

/* Well below the backlog at which this node's own writes are refused. */
#define IMPORT_BACKLOG (2 * BATCH_SIZE)

_Static_assert(sizeof(struct packed_receipt) > 2 * (size_t)STORED_RECEIPT_SIZE, "the hex must fit");

struct import_item {
	struct import *import;
	struct receipt_record record;
};

struct import {
	struct receipts *receipts;
	receipts_imported_fn *imported;
	void *arg;
	struct sync_waiter waiter;
	struct log_waiter stored;
	struct mg_error error;
	size_t pending, added;
	struct import_item items[];
};

struct packed_receipt
receipt_pack(const struct receipt_record *record, const struct mg_id *tenant)
{
	struct receipt_record own = *record;
	struct packed_receipt packed;
	uint8_t bytes[STORED_RECEIPT_SIZE];

	if (mg_id_is_zero(&own.tenant))
		own.tenant = *tenant;
	sodium_bin2hex(packed.hex, sizeof packed.hex, bytes, stored_receipt_encode(&own, bytes));
	return packed;
}

struct packed_receipt
receipt_pack_forgotten(const struct mg_id *tenant, int64_t date_ms)
{
	struct receipt_record record = { .status.id = mg_id_dated(date_ms) };

	mg_status_end(&record.status, MG_QUERY_OUTCOME_UNKNOWN);
	return receipt_pack(&record, tenant);
}

bool
receipt_unpack(const char *hex, size_t length, struct receipt_record *out)
{
	uint8_t bytes[STORED_RECEIPT_SIZE];
	size_t size;

	return sodium_hex2bin(bytes, sizeof bytes, hex, length, NULL, &size, NULL) == 0 &&
	    stored_receipt_decode(bytes, size, out) && mg_status_terminal(&out->status) &&
	    !out->cover;
}

static void
finish(struct log_waiter *stored, const struct mg_error *error)
{
	struct import *import = CONTAINER_OF(stored, struct import, stored);

	import->imported(import->arg, import->added, error);
	free(import);
}

static void
on_synced(struct sync_waiter *waiter, const struct mg_error *error)
{
	struct import *import = CONTAINER_OF(waiter, struct import, waiter);
	struct remote_log *log = import->receipts->uses.log;

	import->stored.done = finish;
	if (error == NULL && log != NULL)
		remote_log_await(log, &import->stored);
	else
		finish(&import->stored, error);
}

/* Waits for a sync even if nothing was added: an earlier attempt's may not have finished. */
static void
item_done(void *arg, const struct mg_error *error)
{
	struct import *import = arg;

	if (error != NULL)
		import->error = *error;
	if (--import->pending > 0)
		return;
	import->waiter = (struct sync_waiter){ .sequence = import->receipts->syncer.last_sequence,
		.done = on_synced };
	if (import->error.code != MG_OK)
		finish(&import->stored, &import->error);
	else
		syncer_await(import->receipts, &import->waiter);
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
	static const struct mg_error no_room = { MG_TOO_MANY,
		"no room for more receipts just now" };
	const struct import_item *item = arg;
	struct import *import = item->import;

	if (error == NULL && is_new(&item->record, known)) {
		if (import->receipts->ledger.backlog_count >= IMPORT_BACKLOG)
			error = &no_room;
		else
			import->added +=
			    syncer_adopt(import->receipts, &item->record, &import->error);
	}
	item_done(import, error);
}

void
receipts_import(struct receipts *receipts, const struct receipt_record *records, size_t count,
    receipts_imported_fn *imported, void *arg)
{
	static const struct mg_error no_memory = { MG_QUERY_FAILED, "out of memory" };
	struct import *import = malloc(sizeof *import + count * sizeof *import->items);

	if (import == NULL) {
		imported(arg, 0, &no_memory);
		return;
	}
	*import = (struct import){ receipts, imported, arg, .pending = 1 };
	for (size_t i = 0; i < count && import->error.code == MG_OK; i++) {
		struct id_scope scope = { .id = records[i].status.id, .tenant = records[i].tenant };

		import->items[i] = (struct import_item){ import, records[i] };
		import->pending++;
		if (!mg_status_unknown(&records[i].status))
			receipts_find(receipts, &scope, keep_if_new, &import->items[i]);
		else if (mg_id_date(&scope.id) != 0)
			receipts_note_forgotten(
			    receipts, &scope.tenant, mg_id_date(&scope.id), item_done, import);
		else
			import->pending--;
	}
	item_done(import, NULL);
}
