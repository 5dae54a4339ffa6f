#include "worker/hrana/preview.h"

#include "worker/insight/shape.h"
#include "worker/job.h"
#include "worker/run/pragmas.h"
#include "worker/run/survey.h"
#include "worker/scope/scope.h"

struct preview {
	struct worker *worker;
	struct stored stored;
	struct pragmas pragmas;
	struct mg_token first;
	uint64_t fingerprint;
	bool only_reads;
};

static void
see(struct preview *preview, struct text text, bool runs)
{
	struct mg_lexer rest;
	struct mg_token keyword;

	if (text.sql.bytes == NULL)
		return;
	rest = (struct mg_lexer){ text.sql.bytes, text.sql.bytes + text.sql.length };
	preview->fingerprint =
	    shape_of_request(preview->worker, preview->fingerprint, rest.next, text.sql.length);
	if (runs)
		pragmas_follow(preview->worker, &preview->pragmas, rest);
	if (!mg_lexer_seek_statement(&rest))
		return;
	keyword = mg_lexer_next(&rest);
	if (preview->first.kind == MG_TOKEN_END)
		preview->first = keyword;
	/* Only a key and a cursor depend on it. */
	if (runs && preview->only_reads)
		preview->only_reads = survey_only_reads(keyword, rest);
}

static bool
see_request(struct preview *preview, enum mg_hrana_request request, struct mg_items *items)
{
	struct stored *stored = &preview->stored;
	struct mg_error ignored;
	struct step step;

	if (request == MG_HRANA_SEQUENCE || request == MG_HRANA_DESCRIBE) {
		preview->only_reads &= request == MG_HRANA_DESCRIBE;
		see(preview, items_take_text(items, stored), request == MG_HRANA_SEQUENCE);
	} else if (request == MG_HRANA_STORE_SQL) {
		int64_t id = items_take_id(items);
		struct text text = items_take_text(items, stored);

		stored_add(stored, id, &text.sql, &ignored);
	} else if (request == MG_HRANA_CLOSE_SQL) {
		stored_remove(stored, items_take_id(items));
	}
	while (job_check(preview->worker) && items_take_step(items, stored, &step))
		see(preview, step.text, true);
	return job_check(preview->worker);
}

/* Ids in the items may stand for texts that the stream stored earlier. */
static void
bind_key(struct worker *worker, struct mg_items items)
{
	struct mg_id *binding = &worker->key.binding;
	const char *form = worker->job.hrana.cursor ? "cursor" : "pipeline";
	crypto_generichash_state hash;

	crypto_generichash_init(&hash, NULL, 0, sizeof binding->bytes);
	crypto_generichash_update(&hash, (const void *)form, strlen(form) + 1);
	crypto_generichash_update(
	    &hash, (const void *)items.next, (size_t)(items.end - items.next));
	for (size_t i = 0; worker->stored != NULL && i < worker->stored->count; i++) {
		const struct stored_text *text = &worker->stored->list[i];

		crypto_generichash_update(&hash, (const void *)&text->id, sizeof text->id);
		crypto_generichash_update(&hash, (const void *)text->sql, text->length + 1);
	}
	crypto_generichash_final(&hash, binding->bytes, sizeof binding->bytes);
	scope_bind(worker, binding);
}

bool
preview_pipeline(struct worker *worker, struct mg_items items, bool *only_reads)
{
	bool keyed = worker->key.text.type != MG_NULL, ok = true;
	struct preview preview = { .worker = worker,
		.only_reads = keyed || worker->job.hrana.cursor };
	enum mg_hrana_request request;

	if (keyed)
		bind_key(worker, items);
	stored_load(worker, &preview.stored);
	while (ok && items_take_request(&items, &request))
		ok = see_request(&preview, request, &items);
	job_describe(worker, preview.fingerprint, preview.first.text,
	    preview.first.kind == MG_TOKEN_WORD ? preview.first.length : 0);
	*only_reads = preview.only_reads;
	return ok && pragmas_check(worker, &preview.pragmas);
}
