#include "tools/mgctl/live/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/api/id.h"
#include "protocol/system/datadir.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"

#define HTTP_FORBIDDEN 403
#define HTTP_NOT_FOUND 404

bool
source_open(struct source *source, const char *name)
{
	*source = (struct source){ .name = name, .data_fd = -1 };
	if (mgc_is_url(name))
		return target_open(&source->target, name, NULL, TARGET_RUNNING);
	source->data_fd = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (source->data_fd == -1)
		source->target.exit_code = report_error(
		    "could not open the data directory \"%s\": %s", name, strerror(errno));
	return source->data_fd != -1;
}

int
source_close(struct source *source)
{
	memory_detach(&source->memory);
	if (source->data_fd != -1)
		close(source->data_fd);
	return target_close(&source->target);
}

const char *
row_id_end(const json_t *row, size_t digits)
{
	const char *id = member_text(row, "query_id");

	return strlen(id) > digits ? id + strlen(id) - digits : id;
}

bool
id_has_part(const char *id, const char *part)
{
	size_t length = strlen(part);

	return length <= strlen(id) &&
	    (strncasecmp(id, part, length) == 0 || strcasecmp(id + strlen(id) - length, part) == 0);
}

bool
row_selected(const struct selection *selection, const json_t *row)
{
	return (selection->internal || !json_is_true(json_object_get(row, "internal"))) &&
	    (selection->tenant == NULL ||
		strcmp(member_text(row, "tenant"), selection->tenant) == 0) &&
	    (selection->id_part == NULL ||
		id_has_part(member_text(row, "query_id"), selection->id_part));
}

bool
row_is_idle(const json_t *row)
{
	return strcmp(member_text(row, "state"), MG_IDLE_STATE) == 0;
}

bool
rows_match(const json_t *a, const json_t *b)
{
	return strcmp(member_text(a, "query_id"), member_text(b, "query_id")) == 0 &&
	    strcmp(member_text(a, "tenant"), member_text(b, "tenant")) == 0;
}

void
row_show_turn(json_t *row)
{
	const char *holder = member_text(row, "blocked_by");
	json_t *text;

	if (strlen(holder) > SHORT_ID)
		text = json_sprintf("awaits %s", holder + strlen(holder) - SHORT_ID);
	else if (member_number(row, "waiters") > 0)
		text = json_sprintf("held, %lld waiting", member_number(row, "waiters"));
	else
		text = json_incref(json_object_get(row, "write_turn"));
	json_object_set_new(row, "shown_turn", text);
}

/* A directory's connection is not kept, since it would keep a private mgd running. */
json_t *
source_ask(struct source *source, const char *path, int64_t patience_ms)
{
	const struct mgc_call call = { .path = path, .timeout_ms = patience_ms };
	struct mgc_options options = target_options(source->name, NULL, TARGET_RUNNING);
	struct mgc_db *db = source->target.db, *own = NULL;
	struct mgc_outcome outcome;
	json_auto_t *answer = NULL;

	if (source->data_fd != -1 && (source->memory.index != NULL || source->asked))
		db = own = mgc_open(source->name, &options, &outcome);
	if (db != NULL)
		answer = target_ask(db, &call, &outcome);
	mgc_free(own);
	return answer != NULL && outcome.kind == MGC_OK ? json_incref(answer) : NULL;
}

static json_t *
key_of(const json_t *row)
{
	return must(
	    json_sprintf("%s/%s", member_text(row, "tenant"), member_text(row, "query_id")));
}

void
rows_add_sql(json_t *rows, const json_t *answer)
{
	json_auto_t *texts = must(json_object());
	json_t *row;
	size_t i;

	json_array_foreach(answer, i, row) {
		json_auto_t *key = key_of(row);

		json_object_set(texts, json_string_value(key), json_object_get(row, "sql"));
	}
	json_array_foreach(rows, i, row) {
		json_auto_t *key = key_of(row);
		json_t *sql = json_object_get(texts, json_string_value(key));

		if (json_is_string(sql))
			json_object_set(row, "sql", sql);
	}
}

/* A caller who may not watch a whole tenant still sees its own queries. */
static bool
add_answered(struct mgc_db *db, json_t *rows, struct mgc_outcome *outcome)
{
	struct mgc_call call = { .path = SOURCE_QUERIES, .timeout_ms = SOURCE_PATIENCE_MS };
	json_auto_t *all = target_ask(db, &call, outcome);

	if (outcome->http_status == HTTP_FORBIDDEN || outcome->http_status == HTTP_NOT_FOUND) {
		call.path = "/queries";
		json_decref(all);
		all = target_ask(db, &call, outcome);
	}
	if (outcome->kind == MGC_OK && !json_is_array(all))
		snprintf(outcome->message, sizeof outcome->message,
		    "the answer is not a list of queries");
	return outcome->kind == MGC_OK && json_array_extend(rows, all) == 0;
}

static bool
list_remote(struct source *source, json_t *rows)
{
	struct mgc_outcome outcome;

	source->asked = true;
	if (add_answered(source->target.db, rows, &outcome))
		return true;
	snprintf(source->problem, sizeof source->problem, "%s", outcome.message);
	return false;
}

/* Returns false if a selected one cannot be seen. */
static bool
add_from_memory(const struct memory *memory, const struct selection *selection, json_t *rows)
{
	bool whole = !memory->missing;
	struct live_query seen;

	for (uint32_t number = 0; whole && number < memory_entries(memory); number++) {
		json_auto_t *row =
		    memory_look(memory, number, &seen) ? live_query_describe(&seen, false) : NULL;

		if (row != NULL) {
			json_array_append(rows, row);
			whole = !seen.missing || !row_selected(selection, row);
		}
	}
	return whole;
}

/* The connection waits for an mgd that is starting or ending. It is not kept, since it would keep
 * a private mgd running. */
static bool
list_by_socket(struct source *source, json_t *rows)
{
	struct mgc_options options = target_options(source->name, NULL, TARGET_RUNNING);
	struct mgc_outcome outcome;
	struct mgc_db *db = mgc_open(source->name, &options, &outcome);

	source->asked = db != NULL && add_answered(db, rows, &outcome);
	mgc_free(db);
	if (source->asked || strcmp(outcome.code, "NOT_RUNNING") == 0)
		return true;
	snprintf(source->problem, sizeof source->problem,
	    "shared memory of this mgd is missing from /dev/shm, and asking mgd failed: %.400s",
	    outcome.message);
	return false;
}

static bool
list_directory(struct source *source, const struct selection *selection, json_t *rows)
{
	const char *problem = memory_attach(&source->memory, source->data_fd);

	source->asked = false;
	if (problem != NULL) {
		snprintf(source->problem, sizeof source->problem,
		    "could not read the shared memory of \"%s\": %s", source->name, problem);
		return false;
	}
	if (add_from_memory(&source->memory, selection, rows))
		return true;
	memory_detach(&source->memory);
	json_array_clear(rows);
	return list_by_socket(source, rows);
}

static bool
has_turn(const json_t *row, const char *state)
{
	return strcmp(member_text(row, "write_turn"), state) == 0;
}

static void
link_waiters(json_t *rows)
{
	json_auto_t *holders = must(json_object()); /* by tenant */
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		json_object_set_new(row, "waiters", json_integer(0));
		json_object_set_new(row, "blocked_by", json_null());
		if (has_turn(row, "held"))
			json_object_set(holders, member_text(row, "tenant"), row);
	}
	json_array_foreach(rows, i, row) {
		json_t *holder = json_object_get(holders, member_text(row, "tenant"));

		if (holder == NULL || !has_turn(row, "awaited"))
			continue;
		json_object_set(row, "blocked_by", json_object_get(holder, "query_id"));
		json_object_set_new(holder, "waiters",
		    json_integer(member_number(holder, "waiters") +
			!json_is_true(json_object_get(row, "internal"))));
	}
}

json_t *
source_list(struct source *source, const struct selection *selection)
{
	json_auto_t *all = must(json_array());
	json_t *rows, *row;
	size_t i;

	if (!(source->data_fd != -1 ? list_directory(source, selection, all)
				    : list_remote(source, all)))
		return NULL;
	link_waiters(all);
	rows = must(json_array());
	json_array_foreach(all, i, row) {
		if (!selection->sql)
			json_object_del(row, "sql");
		if (row_selected(selection, row))
			json_array_append(rows, row);
	}
	rows_sort(rows, "elapsed_ms", true);
	return rows;
}

/* Only a directory can tell. */
static bool
tenant_missing(const struct source *source, const char *tenant)
{
	char path[sizeof MG_DIR_TENANTS + MG_NAME_SIZE];

	if (tenant == NULL || source->data_fd == -1)
		return false;
	snprintf(path, sizeof path, MG_DIR_TENANTS "/%s", tenant);
	return !mg_tenant_name_valid(tenant) || faccessat(source->data_fd, path, F_OK, 0) == -1;
}

json_t *
source_select(struct source *source, const struct selection *selection)
{
	json_auto_t *rows = source_list(source, selection);
	json_t *row;
	size_t i;

	if (source->asked && source->data_fd != -1)
		report_note("shared memory of this mgd is missing from /dev/shm, so mgd was asked; "
			    "if it was deleted, a restart brings it back");
	if (rows == NULL) {
		source->target.exit_code = report_error("%s", source->problem);
	} else if (json_array_size(rows) == 0 && tenant_missing(source, selection->tenant)) {
		source->target.exit_code =
		    report_error("there is no tenant \"%s\"", selection->tenant);
	} else if (selection->id_part != NULL && json_array_size(rows) > 1) {
		source->target.exit_code =
		    report_error(strlen(selection->id_part) + 1 == MGC_ID_SIZE
			    ? "%s is the id of %zu queries; choose one with --tenant"
			    : "\"%s\" fits the ids of %zu queries; give more of it, or --tenant",
			selection->id_part, json_array_size(rows));
		json_array_foreach(rows, i, row)
			report_note("  %s of tenant %s", member_text(row, "query_id"),
			    member_text(row, "tenant"));
	} else {
		return json_incref(rows);
	}
	return NULL;
}

bool
source_find(const struct source *source, const json_t *row, struct live_query *seen)
{
	const char *text = member_text(row, "query_id");
	struct mg_index_entry entry;
	struct mg_id id;

	if (!mg_id_parse(text, strlen(text), &id))
		return false;
	for (uint32_t number = 0; number < memory_entries(&source->memory); number++) {
		if (!mg_index_read(source->memory.index, number, &entry) ||
		    memcmp(entry.id, id.bytes, sizeof id.bytes) != 0 ||
		    strncmp(entry.tenant, member_text(row, "tenant"), MG_NAME_SIZE - 1) != 0)
			continue;
		*seen = (struct live_query){ .number = number, .entry = entry };
		return memory_follow(&source->memory, seen);
	}
	return false;
}
