#include "tools/mgctl/live/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/api/id.h"
#include "protocol/ipc/datadir.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"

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
row_text(const json_t *row, const char *key)
{
	const char *text = json_string_value(json_object_get(row, key));

	return text != NULL ? text : "";
}

static json_t *
list_memory(struct source *source)
{
	const char *problem = memory_attach(&source->memory, source->data_fd);
	struct sighting seen;
	json_t *rows;

	if (problem != NULL) {
		snprintf(source->problem, sizeof source->problem,
		    "could not read the shared memory of \"%s\": %s", source->name, problem);
		return NULL;
	}
	rows = must(json_array());
	for (uint32_t slot = 0; slot < memory_slots(&source->memory); slot++)
		if (memory_look(&source->memory, slot, &seen))
			json_array_append_new(rows, sighting_describe(&seen, false));
	return rows;
}

static json_t *
list_remote(struct source *source)
{
	const struct mgc_call call = { .path = "/queries", .timeout_ms = SOURCE_PATIENCE_MS };
	struct mgc_outcome outcome;
	json_t *rows = target_ask(source->target.db, &call, &outcome);
	bool answered = outcome.kind == MGC_OK;

	if (answered && json_is_array(rows))
		return rows;
	json_decref(rows);
	snprintf(source->problem, sizeof source->problem, "%s",
	    answered ? "the answer is not a list of queries" : outcome.message);
	return NULL;
}

static bool
selected(const struct selection *selection, const json_t *row)
{
	const char *prefix = selection->id_prefix;

	return (selection->internal || !json_is_true(json_object_get(row, "internal"))) &&
	    (selection->tenant == NULL ||
		strcmp(row_text(row, "tenant"), selection->tenant) == 0) &&
	    (prefix == NULL || strncasecmp(row_text(row, "query_id"), prefix, strlen(prefix)) == 0);
}

json_t *
source_list(struct source *source, const struct selection *selection)
{
	json_t *all = source->data_fd != -1 ? list_memory(source) : list_remote(source);
	json_t *rows, *row;
	size_t i;

	if (all == NULL)
		return NULL;
	rows = must(json_array());
	json_array_foreach(all, i, row)
		if (selected(selection, row))
			json_array_append(rows, row);
	json_decref(all);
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
	json_t *rows = source_list(source, selection), *row;
	size_t i;

	if (rows == NULL) {
		source->target.exit_code = report_error("%s", source->problem);
	} else if (json_array_size(rows) == 0 && tenant_missing(source, selection->tenant)) {
		source->target.exit_code =
		    report_error("there is no tenant \"%s\"", selection->tenant);
		json_decref(rows);
		rows = NULL;
	} else if (selection->id_prefix != NULL && json_array_size(rows) > 1) {
		source->target.exit_code = report_error(
		    "\"%s\" starts the ids of %zu queries; give more of it, or --tenant",
		    selection->id_prefix, json_array_size(rows));
		json_array_foreach(rows, i, row)
			report_note("  %s of tenant %s", row_text(row, "query_id"),
			    row_text(row, "tenant"));
		json_decref(rows);
		rows = NULL;
	}
	return rows;
}

bool
source_sight(const struct source *source, const json_t *row, struct sighting *seen)
{
	const char *text = row_text(row, "query_id");
	struct mg_index_entry entry;
	struct mg_id id;

	if (!mg_id_parse(text, strlen(text), &id))
		return false;
	for (uint32_t slot = 0; slot < memory_slots(&source->memory); slot++) {
		if (!mg_index_read(source->memory.index, slot, &entry) ||
		    memcmp(entry.id, id.bytes, sizeof id.bytes) != 0 ||
		    strncmp(entry.tenant, row_text(row, "tenant"), MG_NAME_SIZE - 1) != 0)
			continue;
		*seen = (struct sighting){ .slot = slot, .entry = entry };
		return memory_follow(&source->memory, seen);
	}
	return false;
}
