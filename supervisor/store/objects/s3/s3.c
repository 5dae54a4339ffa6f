/* supervisor/store/objects/s3/s3.c: objects in a bucket, through S3's REST API. */
#include <gnutls/crypto.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/system/curl.h"
#include "supervisor/store/objects/s3/request.h"
#include "supervisor/store/objects/s3/xml.h"

/* S3 takes up to 10,000 parts, each but the last of 5 MiB or more. */
#define PART_SIZE (8 << 20)
#define MOST_PARTS 10000
#define MOST_DELETED 1000 /* by one request */
#define PLAIN "abcdefghijklmnopqrstuvwxyz0123456789-"

static bool
read_part(const struct object_source *source, const char *key, uint64_t offset, uint64_t size,
    struct mg_buffer *part, struct mg_error *error)
{
	return object_source_read(source, offset, MIN(size, source->length - offset), part) ||
	    mg_fail_errno(error, "could not read the file for object \"%s\"", key);
}

/* Appends each part's entry for the request that completes the upload. */
static bool
send_parts(struct s3_store *store, const char *key, const struct object_source *source,
    const char *upload, struct mg_buffer *entries, struct mg_error *error)
{
	uint64_t size = MAX(PART_SIZE, source->length / MOST_PARTS + 1);
	MG_AUTO_BUFFER part = { 0 };
	char number[24];

	for (uint64_t offset = 0; offset < source->length; offset += size) {
		if (!read_part(source, key, offset, size, &part, error))
			return false;
		snprintf(number, sizeof number, "%" PRIu64, offset / size + 1);

		S3_AUTO_REQUEST request = { "PUT", "write", key,
			.parameters = { { "partNumber", number }, { "uploadId", upload } },
			.body = part.data, .length = part.length };

		if (!s3_send(store, &request, error))
			return false;
		if (request.etag.length == 0 || strpbrk(request.etag.data, "<&") != NULL)
			return s3_fail(store, &request, "a part got no usable ETag", error);
		mg_buffer_printf(entries, "<Part><PartNumber>%s</PartNumber><ETag>%s</ETag></Part>",
		    number, request.etag.data);
	}
	return true;
}

static bool
finish_upload(struct s3_store *store, const char *key, const struct object_source *source,
    const char *upload, struct mg_error *error)
{
	S3_AUTO_REQUEST request = { "POST", "write", key, .parameters = { { "uploadId", upload } },
		.slow = true };
	MG_AUTO_BUFFER body = { 0 };
	MG_AUTO_BUFFER etag = { 0 };

	mg_buffer_puts(&body, "<CompleteMultipartUpload>");
	if (!send_parts(store, key, source, upload, &body, error))
		return false;
	if (!mg_buffer_puts(&body, "</CompleteMultipartUpload>"))
		return s3_fail(store, &request, "out of memory", error);
	request.body = body.data;
	request.length = body.length;
	return s3_send(store, &request, error) &&
	    (xml_find(&request.reply, "CompleteMultipartUploadResult", "ETag", &etag) ||
		s3_fail(store, &request, "the reply does not confirm the upload", error));
}

static bool
put_in_parts(struct s3_store *store, const char *key, const struct object_source *source,
    struct mg_error *error)
{
	S3_AUTO_REQUEST begin = { "POST", "write", key, .parameters = { { "uploads", "" } } };
	MG_AUTO_BUFFER upload = { 0 };

	if (!s3_send(store, &begin, error))
		return false;
	if (!xml_find(&begin.reply, "InitiateMultipartUploadResult", "UploadId", &upload))
		return s3_fail(store, &begin, "the reply has no UploadId", error);
	if (finish_upload(store, key, source, upload.data, error))
		return true;

	/* The parts are paid for until the upload is aborted. */
	S3_AUTO_REQUEST undo = { "DELETE", "write", key,
		.parameters = { { "uploadId", upload.data } } };

	s3_send(store, &undo, &(struct mg_error){ 0 });
	return false;
}

static bool
put(struct objects *objects, const char *key, const struct object_source *source, bool replace,
    struct mg_error *error)
{
	struct s3_store *store = (struct s3_store *)objects;
	S3_AUTO_REQUEST request = { "PUT", "write", key,
		.header = replace ? NULL : "If-None-Match: *", .body = source->bytes,
		.length = source->length };
	MG_AUTO_BUFFER file = { 0 };

	if (source->fd != -1) {
		if (source->length > PART_SIZE)
			return put_in_parts(store, key, source, error);
		if (!read_part(source, key, 0, PART_SIZE, &file, error))
			return false;
		request.body = file.data;
	}
	/* Any web server can answer 200. */
	return s3_send(store, &request, error) &&
	    (request.etag.length > 0 || s3_fail(store, &request, "the reply has no ETag", error));
}

static bool
get(struct objects *objects, const char *key, struct object_sink *sink, struct mg_error *error)
{
	struct s3_store *store = (struct s3_store *)objects;
	S3_AUTO_REQUEST request = { "GET", "read", key, .sink = sink };
	char range[64];

	if (sink->length != OBJECT_WHOLE) {
		snprintf(range, sizeof range, "Range: bytes=%" PRIu64 "-%" PRIu64, sink->offset,
		    sink->offset + sink->length - 1);
		request.header = range;
	}
	return s3_send(store, &request, error) &&
	    (request.status != 200 || sink->offset == 0 || sink->taken == 0 ||
		s3_fail(store, &request, "the store ignores the Range header", error));
}

struct page {
	const struct s3_store *store;
	struct object_listing *listing;
	char key[2 * OBJECTS_KEY_SIZE +
	    1]; /* a longer one is cut, and is still too long to be ours */
	uint64_t size;
	bool truncated;
	struct mg_buffer next;
};

static void
read_page(void *arg, const char *name, const char *text)
{
	struct page *page = arg;
	const struct mg_buffer *prefix = &page->store->prefix;

	if (strcmp(name, "Key") == 0)
		snprintf(page->key, sizeof page->key, "%s", text);
	else if (strcmp(name, "Size") == 0)
		page->size = strtoull(text, NULL, 10);
	else if (strcmp(name, "IsTruncated") == 0)
		page->truncated = strcmp(text, "true") == 0;
	else if (strcmp(name, "NextContinuationToken") == 0)
		mg_buffer_puts(&page->next, text);
	else if (strcmp(name, "Contents") == 0 &&
	    strncmp(page->key, prefix->data, prefix->length) == 0)
		object_listing_offer(page->listing, page->key + prefix->length, page->size);
}

static bool
list(struct objects *objects, struct object_listing *listing, struct mg_error *error)
{
	struct s3_store *store = (struct s3_store *)objects;
	char prefix[2 * OBJECTS_KEY_SIZE], after[2 * OBJECTS_KEY_SIZE];
	MG_AUTO_BUFFER token = { 0 };

	snprintf(prefix, sizeof prefix, "%s%s", store->prefix.data, listing->prefix);
	snprintf(after, sizeof after, "%s%s", store->prefix.data, listing->after);
	for (;;) {
		S3_AUTO_REQUEST request = { "GET", "list", listing->prefix, .of_bucket = true,
			.parameters = { { "continuation-token", token.data }, { "list-type", "2" },
			    { "prefix", prefix },
			    { "start-after", *listing->after != '\0' ? after : NULL } } };
		struct page page = { .store = store, .listing = listing };

		if (!s3_send(store, &request, error))
			return false;

		bool whole = xml_each(&request.reply, "ListBucketResult", read_page, &page);

		mg_buffer_free(&token);
		token = page.next;
		if (!whole || (page.truncated && token.length == 0))
			return s3_fail(store, &request, "the reply is not a listing", error);
		if (!page.truncated || listing->ended)
			return true;
	}
}

/* In quiet mode the reply lists only the keys that could not be deleted. */
static bool
remove_batch(struct s3_store *store, const char *const *keys, size_t count, struct mg_error *error)
{
	char header[64] = "Content-MD5: ";
	S3_AUTO_REQUEST request = { "POST", "delete", keys[0], .of_bucket = true,
		.parameters = { { "delete", "" } }, .header = header };
	MG_AUTO_BUFFER body = { 0 };
	MG_AUTO_BUFFER refusals = { 0 };
	unsigned char md5[16];

	mg_buffer_puts(&body, "<Delete><Quiet>true</Quiet>");
	for (size_t i = 0; i < count; i++)
		mg_buffer_printf(
		    &body, "<Object><Key>%s%s</Key></Object>", store->prefix.data, keys[i]);
	if (!mg_buffer_puts(&body, "</Delete>") ||
	    gnutls_hash_fast(GNUTLS_DIG_MD5, body.data, body.length, md5) != 0)
		return s3_fail(store, &request, "could not make the request's checksum", error);
	sodium_bin2base64(header + strlen(header), sizeof header - strlen(header), md5, sizeof md5,
	    sodium_base64_VARIANT_ORIGINAL);
	request.body = body.data;
	request.length = body.length;
	return s3_send(store, &request, error) &&
	    (!xml_find(&request.reply, "DeleteResult", "Code", &refusals) ||
		s3_fail(store, &request, refusals.data, error));
}

static bool
remove_all(struct objects *objects, const char *const *keys, size_t count, struct mg_error *error)
{
	struct s3_store *store = (struct s3_store *)objects;

	if (count == 1) {
		S3_AUTO_REQUEST request = { "DELETE", "delete", .key = keys[0] };

		return s3_send(store, &request, error) || error->code == MG_NOT_FOUND;
	}
	for (size_t done = 0; done < count; done += MOST_DELETED)
		if (!remove_batch(store, keys + done, MIN(count - done, MOST_DELETED), error))
			return false;
	return true;
}

static void
close_store(struct objects *objects)
{
	struct s3_store *store = (struct s3_store *)objects;

	s3_disconnect(store);
	mg_buffer_free(&store->name);
	mg_buffer_free(&store->endpoint);
	mg_buffer_free(&store->url);
	mg_buffer_free(&store->prefix);
	mg_buffer_free(&store->key_id);
	mg_buffer_free(&store->secret);
	mg_buffer_free(&store->token_header);
	mg_buffer_free(&store->signing);
	mg_buffer_free(&store->ca_file);
	free(store);
}

/* An empty one counts as unset. Without a fallback, it must be set. */
static bool
read_variable(const char *name, const char *fallback, const char **value, struct mg_error *error)
{
	if ((*value = getenv(name)) == NULL || **value == '\0')
		*value = fallback;
	if (*value == NULL)
		return mg_fail(
		    error, MG_INVALID, "an archive in S3 needs %s in the environment", name);
	return strpbrk(*value, " \t\r\n") == NULL ||
	    mg_fail(error, MG_INVALID, "%s has white space in it", name);
}

static int
without_last_slash(const char *text)
{
	int length = (int)strlen(text);

	return length - (length > 0 && text[length - 1] == '/');
}

/* Amazon wants the bucket in the host's name, where its certificate allows no dots. Other stores
 * take it in the path. */
static bool
locate(struct s3_store *store, const char *bucket, const char *region, struct mg_error *error)
{
	const char *endpoint;

	if (!read_variable("AWS_ENDPOINT_URL", "", &endpoint, error))
		return false;
	if (*endpoint != '\0' &&
	    ((strncmp(endpoint, "http://", 7) != 0 && strncmp(endpoint, "https://", 8) != 0) ||
		strpbrk(endpoint, "?#@") != NULL))
		return mg_fail(
		    error, MG_INVALID, "AWS_ENDPOINT_URL must be http://HOST or https://HOST");

	bool in_host = *endpoint == '\0' && bucket[strspn(bucket, PLAIN)] == '\0';

	if (*endpoint != '\0')
		mg_buffer_printf(&store->endpoint, "%.*s", without_last_slash(endpoint), endpoint);
	else
		mg_buffer_printf(&store->endpoint, "https://%s%ss3.%s.amazonaws.com%s",
		    in_host ? bucket : "", in_host ? "." : "", region,
		    strncmp(region, "cn-", 3) == 0 ? ".cn" : "");
	return (!store->endpoint.failed &&
		   mg_buffer_printf(&store->url, "%s/%s%s", store->endpoint.data,
		       in_host ? "" : bucket, in_host ? "" : "/")) ||
	    mg_fail(error, MG_OUT_OF_MEMORY, "out of memory");
}

static bool
read_ca_file(struct s3_store *store, struct mg_error *error)
{
	const char *path = getenv("AWS_CA_BUNDLE");

	if (path == NULL || *path == '\0')
		return true;
	if (*path != '/') /* mgd has changed its directory by now */
		return mg_fail(error, MG_INVALID, "AWS_CA_BUNDLE must be an absolute path");
	return (access(path, R_OK) == 0 && mg_buffer_puts(&store->ca_file, path)) ||
	    mg_fail_errno(error, "could not read %s, which AWS_CA_BUNDLE names", path);
}

static bool
configure(struct s3_store *store, const char *location, struct mg_error *error)
{
	const char *key_id, *secret, *token, *region;
	char bucket[OBJECTS_KEY_SIZE + 1], *prefix = bucket;

	snprintf(bucket, sizeof bucket, "%.*s", without_last_slash(location), location);
	if (!object_key_valid(bucket))
		return mg_fail(error, MG_INVALID,
		    "\"s3://%s\" is not s3://BUCKET/PREFIX, with names of letters, digits and _ - .",
		    location);
	strsep(&prefix, "/");
	if (!read_variable("AWS_ACCESS_KEY_ID", NULL, &key_id, error) ||
	    !read_variable("AWS_SECRET_ACCESS_KEY", NULL, &secret, error) ||
	    !read_variable("AWS_SESSION_TOKEN", "", &token, error) ||
	    !read_variable("AWS_REGION", "us-east-1", &region, error) ||
	    !read_ca_file(store, error))
		return false;
	if (region[strspn(region, PLAIN)] != '\0')
		return mg_fail(error, MG_INVALID, "AWS_REGION must be a name such as eu-west-1");
	if (!mg_buffer_printf(&store->name, "s3://%s/", bucket) ||
	    !mg_buffer_printf(
		&store->prefix, "%s%s", prefix != NULL ? prefix : "", prefix != NULL ? "/" : "") ||
	    !mg_buffer_puts(&store->key_id, key_id) || !mg_buffer_puts(&store->secret, secret) ||
	    !mg_buffer_printf(&store->signing, "aws:amz:%s:s3", region) ||
	    (*token != '\0' &&
		!mg_buffer_printf(&store->token_header, "x-amz-security-token: %s", token)))
		return mg_fail(error, MG_OUT_OF_MEMORY, "out of memory");
	return locate(store, bucket, region, error);
}

struct objects *
objects_open_s3(const char *location, struct mg_error *error)
{
	static const struct objects_kind kind = { put, get, list, remove_all, close_store };
	const char *problem = mg_libcurl_load();
	struct s3_store *store;

	if (problem != NULL) {
		mg_fail(error, MG_UNAVAILABLE, "could not load libcurl: %s", problem);
		return NULL;
	}
	if ((store = calloc(1, sizeof *store)) == NULL) {
		mg_fail(error, MG_OUT_OF_MEMORY, "out of memory");
		return NULL;
	}
	store->objects.kind = &kind;
	pthread_mutex_init(&store->lock, NULL);
	if (configure(store, location, error))
		return &store->objects;
	close_store(&store->objects);
	return NULL;
}
