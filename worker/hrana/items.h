/* worker/hrana/items.h: reading a job's items, whose order protocol/ipc/hrana.h gives. */
#pragma once
#include "worker/hrana/stored.h"

struct text {
	struct mg_value sql; /* its bytes are NULL if it is given by an id that is not stored */
	int64_t id;
};

struct step {
	struct mg_items condition, arguments; /* either may be empty */
	struct text text;
	bool want_rows;
};

/* What has become of a batch's steps so far, one byte for each. */
enum outcome {
	SKIPPED,
	SUCCEEDED,
	FAILED
};

/* These return false if something else comes next. */
bool items_take_request(struct mg_items *, enum mg_hrana_request *out);
bool items_take_step(struct mg_items *, const struct stored *, struct step *out);

struct text items_take_text(struct mg_items *, const struct stored *);
int64_t items_take_id(struct mg_items *);
/* Whether the step's condition holds. A step beyond the outcomes counts as skipped. */
bool step_applies(const struct step *, const struct mg_buffer *outcomes, bool autocommit);
