/* supervisor/receipts/transfer.h: outcomes on their way to another node, with their tenant. Each
 * travels as the history stores it, in hex. */
#pragma once
#include "supervisor/http/http.h"
#include "supervisor/receipts/receipts.h"

/* The most in one request or one page. */
#define TRANSFER_LIMIT 1000

json_t *transfer_pack(const struct receipt_record *);
/* POST /admin/receipts: keeps those that are new here, and replies once they are synced. */
void transfer_accept(struct request *);
