/* supervisor/store/remote/state.c: reading the newest snapshot, and the log that follows it. */
#include <stdlib.h>

#include "supervisor/store/remote/private.h"

struct listing {
	const char *prefix;
	uint64_t last, hole; /* the first number that was passed over, or 0 */
	size_t count;
};

struct reading {
	struct stored_state *state;
	struct objects *objects;
};

static bool
note_object(void *arg, const struct object *object)
{
	struct listing *listing = arg;
	struct place place;

	if (!key_parse(object->key, listing->prefix, &place) || place.part != 0)
		return true;
	if (place.number != listing->last + 1 && listing->hole == 0)
		listing->hole = listing->last + 1;
	listing->last = place.number;
	listing->count++;
	return true;
}

bool
state_find_snapshot(
    struct objects *objects, uint64_t *number, size_t *count, struct mg_error *error)
{
	struct listing listing = { .prefix = KEY_SNAPSHOTS };
	bool ok = objects_list(objects, KEY_SNAPSHOTS, NULL, note_object, &listing, error);

	*number = listing.last;
	*count = listing.count;
	return ok;
}

void
state_free(struct stored_state *state)
{
	for (size_t i = 0; i < state->count; i++)
		mg_buffer_free(&state->log[i]);
	free(state->log);
	mg_buffer_free(&state->snapshot_object);
	*state = (struct stored_state){ 0 };
}

struct object_head
state_last(const struct stored_state *state)
{
	return object_head(
	    state->count > 0 ? &state->log[state->count - 1] : &state->snapshot_object);
}

/* The index after the last is the snapshot's. */
static bool
load_one(void *arg, size_t index, struct mg_error *error)
{
	const struct reading *reading = arg;
	struct stored_state *state = reading->state;
	bool in_log = index < state->count;
	struct mg_buffer *object = in_log ? &state->log[index] : &state->snapshot_object;
	uint64_t number = in_log ? state->first + index : state->snapshot;

	return object->length > 0 || number == 0 ||
	    object_load(reading->objects,
		key_of_number(in_log ? KEY_LOG : KEY_SNAPSHOTS, number).text, number, object,
		error);
}

static bool
check_snapshot(const struct stored_state *state, struct object_head last, struct mg_error *error)
{
	return last.snapshot <= state->snapshot ||
	    object_missing(key_of_number(KEY_SNAPSHOTS, last.snapshot).text, error);
}

/* The log may have been trimmed up to a snapshot, and then that is what is missing. */
static bool
name_hole(const struct reading *reading, const struct listing *listing, struct mg_error *error)
{
	MG_AUTO_BUFFER last = { 0 };

	return object_load(reading->objects, key_of_number(KEY_LOG, listing->last).text,
		   listing->last, &last, error) &&
	    check_snapshot(reading->state, object_head(&last), error) &&
	    object_missing(key_of_number(KEY_LOG, listing->hole).text, error);
}

static bool
read_on(struct stored_state *state, struct objects *objects, struct mg_error *error)
{
	struct listing listing = { KEY_LOG, .last = state->first + state->count - 1 };
	struct reading reading = { state, objects };
	struct mg_buffer *log;

	if (!objects_list(objects, KEY_LOG, key_of_number(KEY_LOG, listing.last).text, note_object,
		&listing, error))
		return false;
	if (listing.hole != 0)
		return name_hole(&reading, &listing, error);
	if ((log = reallocarray(state->log, state->count + listing.count + 1, sizeof *log)) == NULL)
		return mg_fail_errno(error, "could not read the archive's log");
	memset(log + state->count, 0, listing.count * sizeof *log);
	state->log = log;
	state->count += listing.count;
	return each_at_once(state->count + 1, load_one, &reading, error) &&
	    check_snapshot(state, state_last(state), error);
}

static bool
check_batches(struct remote *remote, const struct mg_buffer *snapshot, struct mg_error *error)
{
	size_t offset = sizeof(struct object_head);
	struct log_entry entry;
	struct batch batch;

	while (!remote->closing && entry_next(snapshot, &offset, &entry)) {
		MG_AUTO_BUFFER object = { 0 };

		if (entry.kind == ENTRY_BATCH &&
		    (!entry_read(&entry, &batch, sizeof batch, error) ||
			!object_load(remote->objects, key_of_place(&batch.place).text,
			    batch.place.part, &object, error)))
			return false;
	}
	return true;
}

static bool
check_once(struct remote *remote, uint64_t last_stored, struct mg_error *error)
{
	struct stored_state state = { 0 };
	bool ok = state_read(&state, remote->objects, error) &&
	    (state.first + state.count > last_stored ||
		object_missing(key_of_number(KEY_LOG, state.first + state.count).text, error)) &&
	    check_batches(remote, &state.snapshot_object, error);

	state_free(&state);
	return ok;
}

/* The listing of a folder that grows meanwhile can have a hole. */
bool
state_check(struct remote *remote, uint64_t last_stored, struct mg_error *error)
{
	return check_once(remote, last_stored, error) ||
	    (object_is_lost(error) && check_once(remote, last_stored, error));
}

/* A node that still runs may store a newer snapshot meanwhile, and delete what is being read. */
bool
state_read(struct stored_state *state, struct objects *objects, struct mg_error *error)
{
	uint64_t snapshot;
	size_t count;

	for (bool failed = false;; failed = true) {
		if (!state_find_snapshot(objects, &snapshot, &count, error) ||
		    (failed && snapshot == state->snapshot))
			return false;
		if (snapshot != state->snapshot || state->first == 0) {
			state_free(state);
			state->snapshot = snapshot;
			state->first = snapshot != 0 ? snapshot : 1;
		}
		state->snapshot_count = count;
		if (read_on(state, objects, error))
			return true;
	}
}
