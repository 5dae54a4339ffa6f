#include "supervisor/front/admin/listing.h"

#include <float.h>
#include <stdlib.h>
#include <sys/param.h>

#include "protocol/api/json.h"
#include "supervisor/service/admin.h"

struct listing {
	struct task task;
	struct request *request;
	const struct listing_type *type;
	struct listing_order order;
	size_t limit;
	struct mg_buffer rows, text;
};

static void
complete(struct listing *listing, size_t length)
{
	for (size_t at = 0; listing->type->complete != NULL && at < length;
	     at += listing->type->row_size)
		listing->type->complete(listing->rows.data + at);
}

static void
free_rows(const struct listing_type *type, struct mg_buffer *rows)
{
	for (size_t at = 0; type->release != NULL && at < rows->length; at += type->row_size)
		type->release(rows->data + at);
	mg_buffer_free(rows);
}

static void
encode(struct task *task)
{
	struct listing *listing = CONTAINER_OF(task, struct listing, task);
	size_t size = listing->type->row_size, length = listing->rows.length;
	char *rows = listing->rows.data;

	if (listing->order.needs_complete)
		complete(listing, length);
	if (length > 0)
		qsort(rows, length / size, size, listing->order.compare);
	length = MIN(length / size, listing->limit) * size;
	if (!listing->order.needs_complete)
		complete(listing, length);
	mg_buffer_puts(&listing->text, "[");
	for (size_t at = 0; at < length; at += size) {
		json_auto_t *row = listing->type->describe(rows + at);

		mg_buffer_puts(&listing->text, at > 0 ? "," : "");
		mg_json_append(&listing->text, row, JSON_REAL_PRECISION(DBL_DIG));
	}
	mg_buffer_puts(&listing->text, "]");
	free_rows(listing->type, &listing->rows);
}

static void
encoded(struct task *task)
{
	struct listing *listing = CONTAINER_OF(task, struct listing, task);

	if (listing->text.failed)
		reply_json(listing->request, 500, NULL);
	else
		reply_bytes(listing->request, 200, "application/json", listing->text.data,
		    listing->text.length);
	mg_buffer_free(&listing->text);
	free(listing);
}

void
listing_reply(struct request *request, const struct listing_type *type, struct mg_buffer *rows,
    struct listing_order order, size_t limit)
{
	struct listing *listing = rows->failed ? NULL : malloc(sizeof *listing);

	if (listing == NULL) {
		free_rows(type, rows);
		reply_json(request, 500, NULL);
		return;
	}
	*listing = (struct listing){ .task = { .work = encode, .done = encoded },
		.request = request,
		.type = type,
		.order = order,
		.limit = limit,
		.rows = *rows };
	catalog_sweep(request->service->admin->catalog, &listing->task);
}
