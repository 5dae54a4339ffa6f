/* supervisor/store/receipts/import.h: outcomes that move to another node with their tenant. Each
 * travels as the history stores it, in hex. */
#pragma once
#include "supervisor/store/receipts/receipts.h"

struct packed_receipt {
	char hex[2 * 196 + 1];
};

/* A pre-cancel for all tenants is packed as the moving tenant's own. */
struct packed_receipt receipt_pack(const struct receipt_record *, const struct mg_id *tenant);
/* What the old node has forgotten travels as one more: an unknown outcome whose id has that date.
 * It is always sent, so a node that does not know it refuses the move before the tenant stops. */
struct packed_receipt receipt_pack_forgotten(const struct mg_id *tenant, int64_t date_ms);
bool receipt_unpack(const char *hex, size_t length, struct receipt_record *out);

typedef void receipts_imported_fn(void *arg, size_t added, const struct mg_error *);

/* Keeps the outcomes that are new here, and calls back once they are synced, perhaps before it
 * returns. The records are copied. */
void receipts_import(struct receipts *, const struct receipt_record *, size_t count,
    receipts_imported_fn *, void *arg);
