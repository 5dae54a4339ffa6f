/* supervisor/store/catalog/token.h: the file admin.token. It holds a token or, on a recovered node,
 * only "hash" and that token's hash, which is all that a remote archive has of it. These block. */
#pragma once
#include "protocol/api/error.h"
#include "protocol/api/id.h"

struct file_token {
	struct mg_id hash;
	struct mg_id id; /* zero unless its text has one */
	int64_t written_ms;
};

bool token_file_read(struct file_token *, struct mg_error *);
bool token_file_write_hash(const struct mg_id *hash, struct mg_error *);
