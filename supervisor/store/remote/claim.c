/* supervisor/store/remote/claim.c: how a starting mgd becomes the one writer of the log.
 *
 *   1. It checks that the store refuses to replace an object, and that it may write this log.
 *   2. It reads the archive, so that a recovery which cannot succeed stops no other node.
 *   3. A recovery names itself in the object "node". A node that sees that there stops, which frees
 *      the next number even if it writes without a pause.
 *   4. It stores the log's next object. From here on, no other node can store one.
 *   5. If a newer snapshot has appeared, it goes back to 2: objects that it read may be gone.
 *
 * The data directory notes each log object's number before that is stored. So a copy of the
 * directory, such as a disk's snapshot, is told from the original once the log has gone on.
 *
 * A node that was paused would go on at the number of step 4, so that object is never deleted. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"
#include "protocol/system/file.h"
#include "supervisor/base/log.h"
#include "supervisor/store/remote/private.h"

#define KEY_PROBE "probe"

/* In the data directory. */
struct node_file {
	struct mg_id node; /* zero if there is no file */
	uint64_t number; /* of the last log object that this directory began to store */
};

static struct node_file
read_node_file(void)
{
	struct node_file file = { .number = 0 };
	char text[64];

	folder_read(".", NODE_FILE, text, sizeof text);
	if (mg_id_parse(text, strcspn(text, " "), &file.node))
		file.number = strtoull(text + strcspn(text, " "), NULL, 10);
	return file;
}

/* The line always has the same length, and lies in one sector, so it is written in place. */
bool
claim_note(const struct object_head *head, struct mg_error *error)
{
	MG_AUTO_FD fd = open(NODE_FILE, O_WRONLY | O_CLOEXEC);
	char text[64];

	snprintf(text, sizeof text, "%s %020" PRIu64, mg_id_format(&head->node).text, head->number);
	if (fd == -1 && errno == ENOENT)
		return folder_make(MG_DIR_STAGING, error) &&
		    folder_write(".", NODE_FILE, text, true, error);
	return (fd != -1 && mg_file_write(fd, text, strlen(text), 0) && fdatasync(fd) == 0) ||
	    mg_fail_errno(error, "could not write " NODE_FILE);
}

static bool
probe(struct remote *remote, struct mg_error *error)
{
	for (int i = 0; i < 2; i++) {
		struct mg_id bytes = mg_id_random();

		if (!objects_put_new(remote->objects, KEY_PROBE, &bytes, sizeof bytes, error))
			return error->code == MG_EXISTS;
	}
	return mg_fail(error, MG_QUERY_FAILED,
	    "the store replaced an object in spite of \"If-None-Match: *\", so it could not keep two "
	    "nodes from writing; use a store that honours that header");
}

/* Zero if no node is named. */
static bool
read_node(struct remote *remote, struct mg_id *node, struct mg_error *error)
{
	MG_AUTO_BUFFER text = { 0 };

	*node = (struct mg_id){ { 0 } };
	if (!objects_get(remote->objects, KEY_NODE, &text, error))
		return error->code == MG_NOT_FOUND;
	return mg_id_parse(text.data, text.length, node) || object_damaged(KEY_NODE, error);
}

static bool
write_node(struct remote *remote, struct mg_error *error)
{
	struct mg_id_text id = mg_id_format(&remote->claim.node);

	return objects_put(remote->objects, KEY_NODE, id.text, strlen(id.text), error);
}

static bool
refuse_other_node(struct mg_error *error)
{
	if (folder_exists(CATALOG_FILE))
		return mg_fail(error, MG_QUERY_FAILED,
		    "it belongs to another node, which may have taken this one's place; to take it back, "
		    "run mgd --recover on an empty directory");
	return mg_fail(error, MG_QUERY_FAILED,
	    "it belongs to another node; add --recover to take that node's place, or name an empty archive");
}

static bool
check_own(const struct remote *remote, const struct node_file *own, struct mg_error *error)
{
	struct object_head last = state_last(&remote->state);

	if (last.number != 0 && !mg_id_equal(&last.node, &remote->claim.node))
		return refuse_other_node(error);
	return remote->state.first + remote->state.count - 1 <= own->number ||
	    mg_fail(error, MG_QUERY_FAILED,
		"it is newer than this data directory, which must be an old copy; run mgd --recover on an "
		"empty directory, or remove its file " NODE_FILE " and name an empty archive");
}

/* Adds the object to the state if it was stored. */
static bool
put_claim(struct remote *remote, bool fence, struct mg_error *error)
{
	struct stored_state *state = &remote->state;
	struct object_head *claim = &remote->claim;
	MG_AUTO_BUFFER object = { 0 };

	claim->number = state->first + state->count;
	claim->snapshot = state->snapshot;
	claim->flags = HEAD_CLAIM;
	object_begin(&object);
	if (fence)
		entry_add(&object, ENTRY_FENCE, &claim->number, sizeof claim->number);
	if (object.failed)
		return mg_fail_errno(error, "could not claim the log");
	object_seal(&object, *claim);
	if (!claim_note(claim, error) ||
	    !objects_put_new(remote->objects, key_of_number(KEY_LOG, claim->number).text,
		object.data, object.length, error))
		return false;
	state->log[state->count++] = object; /* state_read() leaves room for one */
	object = (struct mg_buffer){ 0 };
	mg_fault("after-claim");
	return true;
}

static bool
take_log(struct remote *remote, const struct node_file *own, bool recover, struct mg_error *error)
{
	struct stored_state *state = &remote->state;
	uint64_t newest;
	size_t count;

	for (;;) {
		if (!recover && !check_own(remote, own, error))
			return false;
		if (put_claim(remote, recover, error)) {
			if (!state_find_snapshot(remote->objects, &newest, &count, error))
				return false;
			if (newest == state->snapshot)
				return true;
		} else if (error->code != MG_EXISTS) {
			return false;
		}
		if (!state_read(state, remote->objects, error))
			return false;
	}
}

static bool
learn_object(
    struct remote *remote, const struct mg_buffer *object, uint64_t number, struct mg_error *error)
{
	struct object_head head = object_head(object);
	size_t offset = sizeof head;
	struct log_entry entry;

	if (!(head.flags & HEAD_CLAIM))
		remote->lagged = head.flags & HEAD_LAGGED;
	while (entry_next(object, &offset, &entry)) {
		if (entry.kind == ENTRY_FENCE && entry.length == sizeof(uint64_t))
			mg_buffer_add(&remote->fences, entry.bytes, entry.length);
		if (entry.kind == ENTRY_BATCH && entry.length == sizeof(struct batch))
			mg_buffer_add(&remote->batches, entry.bytes, entry.length);
	}
	if (remote->fences.failed || remote->batches.failed)
		return mg_fail_errno(error, "could not read the log");
	return index_apply(
	    remote->index, object, sizeof head, (struct place){ .number = number }, error);
}

static bool
learn(struct remote *remote, struct mg_error *error)
{
	const struct stored_state *state = &remote->state;
	bool ok = learn_object(remote, &state->snapshot_object, 0, error);

	for (size_t i = 0; ok && i < state->count; i++)
		ok = learn_object(remote, &state->log[i], state->first + i, error);
	return ok;
}

static bool
claim_to_recover(struct remote *remote, struct mg_error *error)
{
	struct stored_state *state = &remote->state;

	if (!state_read(state, remote->objects, error))
		return false;
	if (state->snapshot == 0)
		return mg_fail(error, MG_QUERY_FAILED, "it holds no node to recover");
	remote->claim.node = mg_id_random();
	if (!probe(remote, error) || !write_node(remote, error) ||
	    !take_log(remote, NULL, true, error) || !learn(remote, error) ||
	    !recover_files(remote, error))
		return false;
	log_event("recovered", "archive=%s snapshot=%" PRIu64 " log_objects=%zu",
	    remote->uses.location, state->snapshot, state->count - 1);
	return true;
}

static bool
claim_as_owner(struct remote *remote, struct node_file own, struct mg_error *error)
{
	struct mg_id named;

	if (!read_node(remote, &named, error))
		return false;
	if (!mg_id_is_zero(&named) && !mg_id_equal(&named, &own.node))
		return refuse_other_node(error);
	if (!state_read(&remote->state, remote->objects, error))
		return false;
	if (own.number > 1 && state_last(&remote->state).number == 0)
		return mg_fail(error, MG_QUERY_FAILED,
		    "it is empty, but this data directory has filled an archive before; check the name, "
		    "and that its disk is mounted, or to fill it anew, remove the directory's file " NODE_FILE);
	if (!probe(remote, error))
		return false;
	/* Then the file is from a recovery that did not finish. */
	if (remote->state.snapshot != 0 && !folder_exists(CATALOG_FILE) &&
	    !folder_exists(MG_DIR_TENANTS))
		return refuse_other_node(error);
	if (state_last(&remote->state).number == 0 && mg_id_is_zero(&named))
		own = (struct node_file){ .node = mg_id_random() };
	remote->claim.node = own.node;
	return take_log(remote, &own, false, error) &&
	    (!mg_id_is_zero(&named) || write_node(remote, error)) && learn(remote, error);
}

bool
claim_log(struct remote *remote, struct mg_error *error)
{
	struct node_file own = read_node_file();
	bool in_use = folder_exists(CATALOG_FILE) || folder_exists(MG_DIR_TENANTS);
	struct mg_error cause;

	remote->claim.run = mg_id_random();
	if (remote->uses.recover && in_use && mg_id_is_zero(&own.node))
		return mg_fail(error, MG_QUERY_FAILED,
		    "--recover needs an empty data directory, and this one has tenants");
	if (remote->uses.recover && !in_use ? claim_to_recover(remote, &cause)
					    : claim_as_owner(remote, own, &cause))
		return true;
	return mg_fail(error, MG_QUERY_FAILED, "could not use the archive %s: %s",
	    remote->uses.location, cause.message);
}
