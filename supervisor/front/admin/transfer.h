/* supervisor/front/admin/transfer.h: outcomes on their way to another node, with their tenant. Each
 * travels as the history stores it, in hex. */
#pragma once
#include "supervisor/net/http.h"
#include "supervisor/store/receipts/receipts.h"

/* The most in one request or one page, apart from the one that says what is forgotten. */
#define TRANSFER_LIMIT 1000

json_t *transfer_pack(const struct receipt_record *);
/* What the old node has forgotten travels as one more: an unknown outcome whose id has that date.
 * It is always sent, so a node that does not know it refuses the move before the tenant stops. */
json_t *transfer_pack_forgotten(const struct mg_id *tenant, int64_t date_ms);
/* POST /admin/receipts: keeps those that are new here, and replies once they are synced. */
void transfer_accept(struct request *);
