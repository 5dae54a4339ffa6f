#include "supervisor/store/objects/objects.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system/file.h"
#include "supervisor/store/objects/private.h"

#define S3_SCHEME "s3://"
#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"

bool
objects_remote(const char *location)
{
	return strncmp(location, S3_SCHEME, strlen(S3_SCHEME)) == 0;
}

struct objects *
objects_open(const char *location, struct mg_error *error)
{
	int interrupt_fd = eventfd(0, EFD_CLOEXEC);
	struct objects *store = NULL;

	if (interrupt_fd == -1)
		mg_fail_errno(error, "could not open \"%s\"", location);
	else if (objects_remote(location))
		store = objects_open_s3(location + strlen(S3_SCHEME), error);
	else if (*location == '\0' || strstr(location, "://") != NULL)
		mg_fail(error, MG_INVALID, "\"%s\" is neither a folder nor s3://BUCKET/PREFIX",
		    location);
	else
		store = objects_open_folder(location, error);
	if (store != NULL)
		store->interrupt_fd = interrupt_fd;
	else if (interrupt_fd != -1)
		close(interrupt_fd);
	return store;
}

void
objects_close(struct objects *store)
{
	if (store == NULL)
		return;
	close(store->interrupt_fd);
	store->kind->close(store);
}

void
objects_interrupt(struct objects *store)
{
	eventfd_write(store->interrupt_fd, 1);
}

struct objects_counts
objects_counts(struct objects *store)
{
	return (struct objects_counts){ store->requests, store->failures };
}

/* Whether a valid key can start so. */
static bool
prefix_valid(const char *text)
{
	size_t length = strspn(text, KEY_CHARACTERS);

	return text[length] == '\0' && length < OBJECTS_KEY_SIZE && *text != '.' && *text != '/' &&
	    strstr(text, "/.") == NULL && strstr(text, "//") == NULL;
}

bool
object_key_valid(const char *key)
{
	return *key != '\0' && prefix_valid(key) && key[strlen(key) - 1] != '/';
}

static bool
check_key(const char *key, struct mg_error *error)
{
	return object_key_valid(key) ||
	    mg_fail(error, MG_INVALID, "\"%s\" cannot be the name of an object", key);
}

static bool
put(struct objects *store, const char *key, struct object_source source, bool replace,
    struct mg_error *error)
{
	return check_key(key, error) && store->kind->put(store, key, &source, replace, error);
}

bool
objects_put(struct objects *store, const char *key, const void *bytes, size_t length,
    struct mg_error *error)
{
	return put(store, key, (struct object_source){ bytes, -1, length }, true, error);
}

bool
objects_put_new(struct objects *store, const char *key, const void *bytes, size_t length,
    struct mg_error *error)
{
	MG_AUTO_BUFFER there = { 0 };

	if (put(store, key, (struct object_source){ bytes, -1, length }, false, error))
		return true;
	if (error->code != MG_EXISTS)
		return false;
	if (!objects_get_part(store, key, 0, length + 1, &there, error)) {
		if (error->code == MG_NOT_FOUND) /* it was deleted in between */
			error->code = MG_UNAVAILABLE;
		return false;
	}
	return (there.length == length &&
		   (length == 0 || memcmp(there.data, bytes, length) == 0)) ||
	    mg_fail(error, MG_EXISTS, "object \"%s\" exists already", key);
}

bool
objects_put_file(struct objects *store, const char *key, int fd, struct mg_error *error)
{
	struct stat status;

	if (fstat(fd, &status) == -1)
		return mg_fail_errno(error, "could not read the file for object \"%s\"", key);
	return put(
	    store, key, (struct object_source){ NULL, fd, (uint64_t)status.st_size }, true, error);
}

bool
object_source_read(
    const struct object_source *source, uint64_t offset, size_t length, struct mg_buffer *part)
{
	part->length = 0;
	if (mg_buffer_reserve(part, length) == NULL)
		return false;
	while (part->length < length) {
		ssize_t count = TEMP_FAILURE_RETRY(pread(source->fd, part->data + part->length,
		    length - part->length, (off_t)(offset + part->length)));

		if (count == 0)
			errno = ENODATA;
		if (count <= 0)
			return false;
		part->length += (size_t)count;
	}
	part->data[length] = '\0';
	return true;
}

bool
object_sink_add(struct object_sink *sink, const void *bytes, size_t length)
{
	if (sink->buffer != NULL ? !mg_buffer_add(sink->buffer, bytes, length)
				 : !mg_file_write(sink->fd, bytes, length, sink->taken))
		return false;
	sink->taken += length;
	return true;
}

bool
object_sink_rewind(struct object_sink *sink)
{
	if (sink->buffer != NULL && sink->taken > 0) {
		sink->buffer->length -= sink->taken;
		sink->buffer->data[sink->buffer->length] = '\0';
	}
	sink->taken = 0;
	return sink->buffer != NULL || ftruncate(sink->fd, 0) == 0;
}

static bool
get(struct objects *store, const char *key, struct object_sink sink, struct mg_error *error)
{
	if (!check_key(key, error))
		return false;
	if (!object_sink_rewind(&sink))
		return mg_fail_errno(error, "could not empty the file for object \"%s\"", key);
	if (sink.length == 0 || store->kind->get(store, key, &sink, error))
		return true;
	object_sink_rewind(&sink);
	return false;
}

bool
objects_get(struct objects *store, const char *key, struct mg_buffer *out, struct mg_error *error)
{
	return get(
	    store, key, (struct object_sink){ .length = OBJECT_WHOLE, .buffer = out }, error);
}

bool
objects_get_part(struct objects *store, const char *key, uint64_t offset, size_t length,
    struct mg_buffer *out, struct mg_error *error)
{
	return get(store, key,
	    (struct object_sink){ .offset = offset, .length = length, .buffer = out }, error);
}

bool
objects_get_file(struct objects *store, const char *key, int fd, struct mg_error *error)
{
	return get(store, key, (struct object_sink){ .length = OBJECT_WHOLE, .fd = fd }, error);
}

void
object_listing_offer(struct object_listing *listing, const char *key, uint64_t size)
{
	if (!listing->ended && object_key_valid(key) &&
	    strncmp(key, listing->prefix, strlen(listing->prefix)) == 0 &&
	    strcmp(key, listing->after) > 0)
		listing->ended = !listing->visit(listing->arg, &(struct object){ key, size });
}

bool
objects_list(struct objects *store, const char *prefix, const char *after, objects_visit *visit,
    void *arg, struct mg_error *error)
{
	struct object_listing listing = { prefix, after != NULL ? after : "", visit, arg, false };

	if (!prefix_valid(prefix) || !prefix_valid(listing.after))
		return mg_fail(error, MG_INVALID, "no object's name can start with \"%s\"",
		    prefix_valid(prefix) ? after : prefix);
	return store->kind->list(store, &listing, error);
}

bool
objects_delete(struct objects *store, const char *key, struct mg_error *error)
{
	return objects_delete_many(store, &key, 1, error);
}

bool
objects_delete_many(
    struct objects *store, const char *const *keys, size_t count, struct mg_error *error)
{
	for (size_t i = 0; i < count; i++)
		if (!check_key(keys[i], error))
			return false;
	return store->kind->remove(store, keys, count, error);
}
