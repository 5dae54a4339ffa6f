/* tools/libmg/query/request.h: a caller's request, checked and put in its wire form. */
#pragma once
#include <jansson.h>

#include "protocol/text/buffer.h"
#include "tools/libmg/handle/handle.h"

/* What a 2xx reply holds. */
enum shape {
	SHAPE_RESULT,
	SHAPE_RECEIPT,
	SHAPE_PAGE,
	SHAPE_PREPARED,
	SHAPE_DEALLOCATED,
	SHAPE_DOCUMENT, /* any JSON object */
};

struct request {
	/* A step of a transaction has no wire form until its turn. Otherwise this is MGC_RUN. */
	enum mgc_action step;
	char block[BLOCK_NAME_SIZE];

	const char *method;
	struct mg_buffer path;
	struct mg_buffer body; /* empty for none */
	size_t members_end; /* where the id and the timeout go */
	const char *id_key;
	enum shape shape;
	enum mgc_format format;
	size_t batch_count; /* 0 unless the reply lists its tables */
	int64_t timeout_ms, transport_timeout_ms, max_bytes;
	bool first_page, read_only;
};

/* Takes a zeroed struct, which must be freed either way. */
bool request_build(
    struct request *, const struct mgc_request *, const struct mgc_db *, struct mgc_outcome *);
/* Completes the body for one sending. A timeout of 0 is left out. */
bool request_address(struct request *, const char *query_id, int64_t timeout_ms);
void request_free(struct request *);
