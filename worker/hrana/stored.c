#include "worker/hrana/stored.h"

#include <inttypes.h>

#include "worker/job.h"

static void
copy(struct stored *to, const struct stored *from)
{
	to->changed = false;
	to->count = from != NULL ? from->count : 0;
	for (size_t i = 0; i < to->count; i++)
		to->list[i] = from->list[i];
}

void
stored_load(const struct worker *worker, struct stored *out)
{
	copy(out, worker->stored);
}

static struct stored *
copy_with_texts(const struct stored *stored)
{
	size_t size = sizeof *stored;
	struct stored *kept;
	char *next;

	for (size_t i = 0; i < stored->count; i++)
		size += stored->list[i].length + 1;
	if ((kept = sqlite3_malloc64(size)) == NULL)
		return NULL;
	copy(kept, stored);
	next = (char *)(kept + 1);
	for (struct stored_text *text = kept->list; text < kept->list + kept->count; text++) {
		text->sql = memcpy(next, text->sql, text->length + 1);
		next += text->length + 1;
	}
	return kept;
}

bool
stored_keep(struct worker *worker, const struct stored *stored)
{
	struct stored *kept = NULL;

	if (!stored->changed)
		return true;
	if (stored->count > 0 && (kept = copy_with_texts(stored)) == NULL)
		return job_fail_memory(worker);
	sqlite3_free(worker->stored);
	worker->stored = kept;
	return true;
}

const struct stored_text *
stored_find(const struct stored *stored, int64_t id)
{
	for (size_t i = 0; i < stored->count; i++)
		if (stored->list[i].id == id)
			return &stored->list[i];
	return NULL;
}

bool
stored_add(struct stored *stored, int64_t id, const struct mg_value *sql, struct mg_error *error)
{
	if (stored_find(stored, id) != NULL)
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS,
		    "the stream already has an SQL text with the id %" PRId64, id);
	if (stored->count == STORED_MAX)
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS,
		    "a stream stores at most %d SQL texts; drop some with close_sql", STORED_MAX);
	stored->list[stored->count++] = (struct stored_text){ id, sql->bytes, sql->length };
	stored->changed = true;
	return true;
}

void
stored_remove(struct stored *stored, int64_t id)
{
	const struct stored_text *text = stored_find(stored, id);

	if (text == NULL)
		return;
	stored->count--;
	stored->list[text - stored->list] = stored->list[stored->count];
	stored->changed = true;
}
