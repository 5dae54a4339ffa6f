#include "supervisor/store/objects/s3/request.h"

#include <bsd/stdlib.h>
#include <errno.h>
#include <gnutls/crypto.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/system/curl.h"
#include "protocol/text/hex.h"
#include "shm/clock.h"
#include "supervisor/store/objects/s3/xml.h"

#define CONNECT_TIMEOUT_MS 5000L
#define SILENCE_TIMEOUT_S 10L
#define SLOW_SILENCE_TIMEOUT_S 300L
#define MOST_ATTEMPTS 5
#define FIRST_PAUSE_MS 10 /* then four times as long each time */
#define PATIENCE_NS MG_NS_PER_S /* no third attempt begins later */
#define MOST_REPLY_SIZE (16 << 20)

/* The multi handle keeps the connection open between requests. */
struct s3_connection {
	CURLM *multi;
	CURL *easy;
	SLIST_ENTRY(s3_connection) link;
};

struct attempt {
	struct s3_store *store;
	struct s3_request *request;
	struct s3_connection *connection;
	struct mg_buffer url;
	struct curl_slist *headers;
	int local_errno; /* why the reply could not be kept */
	bool may_pass; /* its failure */
};

void
s3_request_free(struct s3_request *request)
{
	mg_buffer_free(&request->reply);
	mg_buffer_free(&request->etag);
}

bool
s3_fail(const struct s3_store *store, const struct s3_request *request, const char *cause,
    struct mg_error *error)
{
	return mg_fail(error, MG_UNAVAILABLE, "could not %s %s%s%s at %s: %s", request->verb,
	    store->name.data, store->prefix.data, request->key, store->endpoint.data, cause);
}

static void
connection_free(struct s3_connection *connection)
{
	libcurl.easy_cleanup(connection->easy);
	libcurl.multi_cleanup(connection->multi);
	free(connection);
}

static struct s3_connection *
connection_take(struct s3_store *store)
{
	pthread_mutex_lock(&store->lock);
	struct s3_connection *connection = SLIST_FIRST(&store->idle);

	if (connection != NULL)
		SLIST_REMOVE_HEAD(&store->idle, link);
	pthread_mutex_unlock(&store->lock);
	if (connection != NULL || (connection = calloc(1, sizeof *connection)) == NULL)
		return connection;
	if ((connection->multi = libcurl.multi_init()) != NULL &&
	    (connection->easy = libcurl.easy_init()) != NULL)
		return connection;
	connection_free(connection);
	return NULL;
}

static void
connection_return(struct s3_store *store, struct s3_connection *connection)
{
	pthread_mutex_lock(&store->lock);
	SLIST_INSERT_HEAD(&store->idle, connection, link);
	pthread_mutex_unlock(&store->lock);
}

void
s3_disconnect(struct s3_store *store)
{
	while (!SLIST_EMPTY(&store->idle))
		connection_free(connection_take(store));
}

static bool
make_url(struct attempt *attempt)
{
	const struct s3_request *request = attempt->request;
	char separator = '?';

	mg_buffer_puts(&attempt->url, attempt->store->url.data);
	if (!request->of_bucket)
		mg_buffer_printf(&attempt->url, "%s%s", attempt->store->prefix.data, request->key);
	for (int i = 0; i < S3_MOST_PARAMETERS; i++) {
		if (request->parameters[i].value == NULL)
			continue;

		char *value =
		    libcurl.easy_escape(attempt->connection->easy, request->parameters[i].value, 0);

		if (value == NULL)
			return false;
		mg_buffer_printf(
		    &attempt->url, "%c%s=%s", separator, request->parameters[i].name, value);
		libcurl.free(value);
		separator = '&';
	}
	return !attempt->url.failed;
}

static bool
add_header(struct attempt *attempt, const char *line)
{
	struct curl_slist *longer;

	if (line == NULL)
		return true;
	if ((longer = libcurl.slist_append(attempt->headers, line)) != NULL)
		attempt->headers = longer;
	return longer != NULL;
}

/* The body's hash is signed, and the store checks the body against it. */
static bool
make_headers(struct attempt *attempt)
{
	const struct s3_request *request = attempt->request;
	MG_AUTO_BUFFER hash_header = { 0 };
	unsigned char hash[32];

	return gnutls_hash_fast(GNUTLS_DIG_SHA256, request->length > 0 ? request->body : "",
		   request->length, hash) == 0 &&
	    mg_buffer_puts(&hash_header, "x-amz-content-sha256: ") &&
	    mg_hex_append(&hash_header, hash, sizeof hash) &&
	    add_header(attempt, hash_header.data) &&
	    add_header(attempt, "Content-Type: application/octet-stream") &&
	    add_header(attempt, attempt->store->token_header.data) &&
	    add_header(attempt, request->header);
}

static size_t
bytes_came(char *bytes, size_t one, size_t length, void *arg)
{
	struct attempt *attempt = arg;
	struct s3_request *request = attempt->request;
	bool kept;

	(void)one;
	libcurl.easy_getinfo(attempt->connection->easy, CURLINFO_RESPONSE_CODE, &request->status);
	errno = EMSGSIZE;
	if (request->sink != NULL && request->status / 100 == 2)
		kept = length <= request->sink->length - request->sink->taken &&
		    object_sink_add(request->sink, bytes, length);
	else
		kept = request->reply.length < MOST_REPLY_SIZE &&
		    mg_buffer_add(&request->reply, bytes, length);
	if (!kept)
		attempt->local_errno = errno;
	return kept ? length : 0;
}

static size_t
header_came(char *line, size_t one, size_t length, void *arg)
{
	static const char name[] = "ETag: ";
	struct s3_request *request = arg;
	size_t start = strlen(name);

	(void)one;
	if (length > start + 2 && strncasecmp(line, name, start) == 0)
		mg_buffer_add(&request->etag, line + start, length - start - 2); /* without CR LF */
	return length;
}

static bool
set_options(struct attempt *attempt, char *problem)
{
	const struct s3_request *request = attempt->request;
	const struct s3_store *store = attempt->store;
	CURL *easy = attempt->connection->easy;

#define SET(option, value) (libcurl.easy_setopt(easy, CURLOPT_##option, value) == CURLE_OK)
	return SET(URL, attempt->url.data) && SET(CUSTOMREQUEST, request->method) &&
	    SET(HTTPHEADER, attempt->headers) && SET(AWS_SIGV4, store->signing.data) &&
	    SET(USERNAME, store->key_id.data) && SET(PASSWORD, store->secret.data) &&
	    SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
	    SET(USERAGENT, "mudguard/" MG_VERSION) && SET(NOSIGNAL, 1L) && SET(TCP_KEEPALIVE, 1L) &&
	    SET(ERRORBUFFER, problem) && SET(CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS) &&
	    SET(LOW_SPEED_LIMIT, 1L) &&
	    SET(LOW_SPEED_TIME, request->slow ? SLOW_SILENCE_TIMEOUT_S : SILENCE_TIMEOUT_S) &&
	    SET(BUFFERSIZE, 256L << 10) && SET(WRITEFUNCTION, bytes_came) &&
	    SET(WRITEDATA, attempt) && SET(HEADERFUNCTION, header_came) &&
	    SET(HEADERDATA, request) &&
	    (store->ca_file.length == 0 ||
		(SET(CAINFO, store->ca_file.data) && SET(CAPATH, NULL))) &&
	    (*request->method != 'P' || /* PUT and POST have a body */
		(SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->length) &&
		    SET(POSTFIELDS, request->length > 0 ? request->body : "")));
#undef SET
}

/* Waits so long, unless the store is interrupted. */
static bool
interrupted(const struct s3_store *store, int wait_ms)
{
	return poll(&(struct pollfd){ store->objects.interrupt_fd, POLLIN, 0 }, 1, wait_ms) == 1;
}

static CURLcode
transfer(struct attempt *attempt)
{
	struct curl_waitfd interrupt = { attempt->store->objects.interrupt_fd, CURL_WAIT_POLLIN,
		0 };
	const struct s3_connection *connection = attempt->connection;
	CURLcode code = CURLE_ABORTED_BY_CALLBACK;
	const CURLMsg *message;
	int running, left;

	if (interrupted(attempt->store, 0))
		return code;
	if (libcurl.multi_add_handle(connection->multi, connection->easy) != CURLM_OK)
		return CURLE_OUT_OF_MEMORY;
	while (interrupt.revents == 0 &&
	    libcurl.multi_perform(connection->multi, &running) == CURLM_OK && running > 0)
		libcurl.multi_poll(connection->multi, &interrupt, 1, 1000, NULL);
	if ((message = libcurl.multi_info_read(connection->multi, &left)) != NULL)
		code = message->data.result;
	libcurl.easy_getinfo(connection->easy, CURLINFO_RESPONSE_CODE, &attempt->request->status);
	libcurl.multi_remove_handle(connection->multi, connection->easy);
	return code;
}

static const char *
remedy_for(const char *code)
{
	static const struct {
		const char *code, *remedy;
	} remedies[] = {
		{ "InvalidAccessKeyId", " (check AWS_ACCESS_KEY_ID)" },
		{ "SignatureDoesNotMatch", " (check AWS_SECRET_ACCESS_KEY)" },
		{ "ExpiredToken", " (check AWS_SESSION_TOKEN)" },
		{ "InvalidToken", " (check AWS_SESSION_TOKEN)" },
		{ "InvalidTokenId", " (check AWS_SESSION_TOKEN)" },
		{ "AuthorizationHeaderMalformed", " (check AWS_REGION)" },
		{ "PermanentRedirect", " (check AWS_REGION)" },
		{ "RequestTimeTooSkewed", " (check this machine's clock)" },
	};

	for (size_t i = 0; i < sizeof remedies / sizeof *remedies; i++)
		if (strcmp(code, remedies[i].code) == 0)
			return remedies[i].remedy;
	return "";
}

/* An error can come with status 200, when the reply began before the work was done. */
static bool
judge_reply(struct attempt *attempt, struct mg_error *error)
{
	const struct s3_request *request = attempt->request;
	MG_AUTO_BUFFER code = { 0 };
	MG_AUTO_BUFFER text = { 0 };
	bool refused = xml_find(&request->reply, "Error", "Code", &code);
	long status = request->status;
	char cause[MG_MESSAGE_SIZE];

	if ((status / 100 == 2 && !refused) || (status == 416 && request->sink != NULL))
		return true;

	const char *name = refused ? code.data : "";
	bool explained = xml_find(&request->reply, "Error", "Message", &text);

	snprintf(cause, sizeof cause, "HTTP %ld%s%s%s%.400s%s", status, refused ? " " : "", name,
	    explained ? ": " : "", explained ? text.data : "", remedy_for(name));
	s3_fail(attempt->store, request, cause, error);
	if (status == 404 && strcmp(name, "NoSuchKey") == 0)
		error->code = MG_NOT_FOUND;
	else if (status == 412)
		error->code = MG_EXISTS;
	/* 409 is the answer to one of two conditional writes that overlap. */
	attempt->may_pass = status / 100 == 2 || (status >= 500 && status != 501) ||
	    status == 408 || status == 409 || status == 429 || strcmp(name, "RequestTimeout") == 0;
	return false;
}

static bool
try_once(struct attempt *attempt, struct mg_error *error)
{
	struct s3_request *request = attempt->request;
	char problem[CURL_ERROR_SIZE] = "", cause[MG_MESSAGE_SIZE];
	CURLcode code = CURLE_WRITE_ERROR;

	s3_request_free(request);
	attempt->may_pass = false;
	if (request->sink != NULL && !object_sink_rewind(request->sink))
		attempt->local_errno = errno;
	else
		code = set_options(attempt, problem) ? transfer(attempt) : CURLE_FAILED_INIT;
	libcurl.easy_reset(attempt->connection->easy);

	if (code == CURLE_OK)
		return judge_reply(attempt, error);
	if (code == CURLE_ABORTED_BY_CALLBACK)
		return s3_fail(attempt->store, request, "the server is stopping", error);
	if (attempt->local_errno != 0) {
		errno = attempt->local_errno;
		return mg_fail_errno(error, "could not keep what came for %s%s%s",
		    attempt->store->name.data, attempt->store->prefix.data, request->key);
	}
	attempt->may_pass =
	    code != CURLE_PEER_FAILED_VERIFICATION && code != CURLE_SSL_CACERT_BADFILE;
	snprintf(cause, sizeof cause, "%s%s",
	    *problem != '\0' ? problem : libcurl.easy_strerror(code),
	    attempt->may_pass ? "" : " (check the store's certificate, and AWS_CA_BUNDLE)");
	return s3_fail(attempt->store, request, cause, error);
}

static bool
try_patiently(struct attempt *attempt, struct mg_error *error)
{
	struct objects *objects = &attempt->store->objects;
	int64_t began_ns = mg_now_ns();

	for (int count = 1, pause_ms = FIRST_PAUSE_MS;; count++, pause_ms *= 4) {
		objects->requests++;
		if (try_once(attempt, error))
			return true;
		if (error->code != MG_NOT_FOUND && error->code != MG_EXISTS)
			objects->failures++;
		if (!attempt->may_pass || count == MOST_ATTEMPTS ||
		    (count > 1 && mg_now_ns() - began_ns > PATIENCE_NS) ||
		    interrupted(attempt->store, pause_ms / 2 + (int)arc4random_uniform(pause_ms)))
			return false;
	}
}

bool
s3_send(struct s3_store *store, struct s3_request *request, struct mg_error *error)
{
	struct attempt attempt = { store, request, .connection = connection_take(store) };
	bool ok = attempt.connection != NULL && make_url(&attempt) && make_headers(&attempt)
	    ? try_patiently(&attempt, error)
	    : s3_fail(store, request, "out of memory", error);

	if (attempt.connection != NULL)
		connection_return(store, attempt.connection);
	libcurl.slist_free_all(attempt.headers);
	mg_buffer_free(&attempt.url);
	return ok;
}
