#include <bsd/string.h>
#include <libgen.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/count.h"
#include "protocol/system/datadir.h"
#include "supervisor/store/remote/private.h"

#define MOST_AT_ONCE 32

static bool
is_within(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

/* The folder's own name is not followed, so a link from DATA/archive to another disk is local. */
bool
remote_is_named(const char *location)
{
	char data[PATH_MAX], parent[PATH_MAX], copy[PATH_MAX];

	if (location[0] == '\0' || objects_remote(location))
		return location[0] != '\0';
	if (getcwd(data, sizeof data) == NULL)
		return location[0] == '/';
	strlcpy(copy, location, sizeof copy);
	for (char *above = dirname(copy); realpath(above, parent) == NULL; above = dirname(above))
		if (strlen(above) <= 1)
			return location[0] == '/';
	return !is_within(parent, data);
}

static bool
is_local_archive(const char *location)
{
	char data[PATH_MAX], parent[PATH_MAX], copy[PATH_MAX];

	strlcpy(copy, location, sizeof copy);
	if (strcmp(basename(copy), MG_DIR_ARCHIVE) != 0)
		return false;
	strlcpy(copy, location, sizeof copy);
	return realpath(dirname(copy), parent) != NULL && getcwd(data, sizeof data) != NULL &&
	    strcmp(parent, data) == 0;
}

bool
remote_check_none(const char *location, struct mg_error *error)
{
	if (location[0] != '\0' && !is_local_archive(location))
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS,
		    "archive must be \"" MG_DIR_ARCHIVE "\", off, s3://BUCKET/PREFIX or a folder "
		    "outside the data directory, not \"%s\"",
		    location);
	return access(NODE_FILE, F_OK) == -1 ||
	    mg_fail(error, MG_QUERY_FAILED,
		"this data directory has a remote archive, which the settings do not name; set archive "
		"in its mgd.conf, or to give that archive up, remove its file " NODE_FILE);
}

static void
note_stored(void *arg, size_t bytes)
{
	struct remote *remote = arg;

	remote->last_stored++;
	snapshots_note_stored(remote->snapshots, bytes);
}

bool
remote_open(struct remote **out, const struct remote_uses *uses, struct mg_error *error)
{
	struct remote *remote = *out = calloc(1, sizeof *remote);

	if (remote == NULL || (remote->index = index_new()) == NULL)
		return mg_fail_errno(error, "could not open the archive");
	remote->uses = *uses;
	TAILQ_INIT(&remote->shipments);
	return (remote->objects = objects_open(uses->location, error)) != NULL &&
	    claim_log(remote, error) &&
	    (remote->log = remote_log_open(
		 &(struct remote_log_uses){ uses->base, remote->objects, uses->settings,
		     remote->claim, uses->stop, uses->arg, note_stored, remote, claim_note },
		 error)) != NULL;
}

bool
remote_begin(struct remote *remote, struct catalog *catalog, struct receipts *receipts,
    struct mg_error *error)
{
	remote->last_stored = remote->claim.number;
	mg_buffer_free(&remote->state.snapshot_object);
	return snapshots_begin(remote, catalog, receipts, error);
}

/* The struct is not freed: what the catalog and the receipts do as they close is still logged. */
void
remote_close(struct remote *remote)
{
	if (remote == NULL)
		return;
	remote->closing = true;
	remote_log_close(remote->log);
	snapshots_close(remote->snapshots);
	offload_free(remote->shipper.thread);
	for (size_t i = 0; i < CARRIERS; i++) {
		offload_free(remote->uploaders[i].thread);
		offload_free(remote->fetchers[false][i].thread);
		offload_free(remote->fetchers[true][i].thread);
	}
}

struct remote_log *
remote_log_of(struct remote *remote)
{
	return remote != NULL ? remote->log : NULL;
}

void
remote_note_token(struct remote *remote)
{
	MG_AUTO_BUFFER entries = { 0 };

	if (remote == NULL)
		return;
	token_add(&entries);
	remote_log_add_all(remote->log, &entries);
}

void
remote_note_older_files(struct remote *remote)
{
	if (remote != NULL)
		snapshots_take_soon(remote->snapshots);
}

bool
remote_has_files(struct remote *remote, const struct mg_id *tenant)
{
	return index_has_files(remote->index, tenant);
}

int64_t
remote_history_bytes(struct remote *remote, const struct mg_id *tenant)
{
	AUTO_STOCK stock = { .removals = 0 };
	struct pieces pieces = { 0 };
	int64_t bytes = 0;

	if (index_find(remote->index, tenant, &stock, &(struct mg_error){ 0 }))
		pieces = stock_pieces(&stock);
	for (size_t i = 0; i < pieces.count; i++)
		bytes += (int64_t)pieces.all[i].length;
	return bytes;
}

bool
remote_is_unstored(struct remote *remote, const struct mg_id *tenant)
{
	return index_mark(remote->index, tenant) != 0;
}

int
remote_count_unstored(struct remote *remote)
{
	return index_count_marks(remote->index);
}

void
remote_mark_unstored(struct remote *remote, const struct mg_id *tenant, bool arriving)
{
	AUTO_STOCK stock = { .removals = 0 };
	MG_AUTO_BUFFER entries = { 0 };
	struct mg_error error;

	entries.failed = !index_find(remote->index, tenant, &stock, &error);
	stock_remove_absent(&stock, &(struct archive_files){ 0 }, "", &entries);
	entry_add(&entries, arriving ? ENTRY_ARRIVING : ENTRY_UNSTORED, tenant, sizeof *tenant);
	if (!index_apply(remote->index, &entries, 0, (struct place){ 0 }, &error))
		remote_log_give_up(remote->log);
	else if (remote->snapshots != NULL) /* or else the first snapshot has it */
		remote_log_add_all(remote->log, &entries);
}

/* The catalog and its changes have ids as text. */
static bool
catalog_has(const struct stored_state *state, const struct mg_id *tenant)
{
	struct mg_id_text id = mg_id_format(tenant);

	for (size_t i = 0; i <= state->count; i++) {
		const struct mg_buffer *object =
		    i < state->count ? &state->log[i] : &state->snapshot_object;

		if (memmem(object->data, object->length, id.text, strlen(id.text)) != NULL)
			return true;
	}
	return false;
}

/* One that the archive knows as empty stays so: its first write or restore was not acknowledged. */
void
remote_note_found(struct remote *remote, const struct mg_id *tenant, bool moved_here)
{
	if (remote_is_unstored(remote, tenant))
		return;
	if (remote->state.snapshot == 0)
		remote_mark_unstored(remote, tenant, false);
	else if (moved_here || !catalog_has(&remote->state, tenant))
		remote_mark_unstored(remote, tenant, true);
}

struct remote_figures
remote_figures(struct remote *remote)
{
	struct remote_figures figures = { .log = remote_log_figures(remote->log),
		.store = objects_counts(remote->objects) };

	snapshots_count(remote->snapshots, &figures);
	return figures;
}

struct carrier *
carrier_take(struct remote *remote, struct carrier *carriers, size_t count, const char *name)
{
	struct carrier *carrier = carriers;

	for (size_t i = 1; i < count; i++)
		if (carriers[i].tasks < carrier->tasks)
			carrier = &carriers[i];
	if (remote->closing ||
	    (carrier->thread == NULL &&
		(carrier->thread = offload_new(remote->uses.base, name, 0)) == NULL))
		return NULL;
	carrier->tasks++;
	return carrier;
}

struct crowd {
	bool (*work)(void *arg, size_t, struct mg_error *);
	void *arg;
	size_t count;
	atomic_size_t next;
	atomic_bool failed;
	struct mg_error *error;
};

static void *
join_in(void *arg)
{
	struct crowd *crowd = arg;
	struct mg_error error;
	size_t index;

	while (!crowd->failed && (index = crowd->next++) < crowd->count)
		if (!crowd->work(crowd->arg, index, &error) &&
		    !atomic_exchange(&crowd->failed, true))
			*crowd->error = error;
	return NULL;
}

bool
each_at_once(size_t count, bool (*work)(void *, size_t, struct mg_error *), void *arg,
    struct mg_error *error)
{
	struct crowd crowd = { work, arg, count, .error = error };
	pthread_t threads[MOST_AT_ONCE - 1];
	size_t started = 0;

	while (started + 1 < count && started < MG_COUNT(threads) &&
	    pthread_create(&threads[started], NULL, join_in, &crowd) == 0)
		started++;
	join_in(&crowd);
	while (started > 0)
		pthread_join(threads[--started], NULL);
	return !crowd.failed;
}
