#include "tools/libmg/transport/server.h"

#include <poll.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "tools/libmg/outcome.h"

#define MAX_POOLED 32
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

bool
mgc_is_url(const char *target)
{
	size_t scheme = strspn(target, LETTERS "0123456789+-");

	return scheme > 0 && strncmp(target + scheme, "://", strlen("://")) == 0;
}

static bool
url_parses(const char *url)
{
	CURLU *parsed = libcurl.url();
	bool valid = parsed != NULL && libcurl.url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;

	libcurl.url_cleanup(parsed);
	return valid;
}

/* No message repeats the URL, which may hold a secret. */
static bool
set_url(struct server *server, const char *url, struct mgc_outcome *outcome)
{
	const char *host = strstr(url, "://") + strlen("://");
	size_t host_length = strcspn(host, "/"), length = strlen(url);

	server->tls = strncasecmp(url, "https:", strlen("https:")) == 0;
	if (!server->tls && strncasecmp(url, "http:", strlen("http:")) != 0)
		return outcome_usage(outcome, "a URL must start with http:// or https://");
	if (strpbrk(url, "?#") != NULL)
		return outcome_usage(outcome, "a URL must not have a query or a fragment");
	if (memchr(host, '@', host_length) != NULL)
		return outcome_usage(outcome,
		    "a URL must not hold credentials; give a token, or a user and a password");
	if (!libcurl_load(outcome))
		return false;
	if (host_length == 0 || !url_parses(url))
		return outcome_usage(outcome, "the URL is malformed");
	while (url[length - 1] == '/')
		length--;
	return mg_buffer_add(&server->url, url, length) || outcome_no_memory(outcome);
}

static void
forget(struct mg_buffer *secret)
{
	if (secret->data != NULL)
		sodium_memzero(secret->data, secret->capacity);
	mg_buffer_free(secret);
}

static bool
set_bearer(struct mg_buffer *header, const char *token, struct mgc_outcome *outcome)
{
	if (*token == '\0' || token[strspn(token, LETTERS "0123456789-._~+/=")] != '\0')
		return outcome_usage(
		    outcome, "the token is empty, or holds a character that none has");
	return mg_buffer_printf(header, "Authorization: Bearer %s", token) ||
	    outcome_no_memory(outcome);
}

static bool
set_basic(struct mg_buffer *header, const struct mgc_options *options, struct mgc_outcome *outcome)
{
	struct mg_buffer pair = { 0 };
	size_t size;
	char *end;

	if (options->user == NULL || options->password == NULL)
		return outcome_usage(outcome, "a user and a password go together");
	if (*options->user == '\0' || strchr(options->user, ':') != NULL)
		return outcome_usage(outcome, "a user's name must not be empty or hold a colon");
	if (!mg_buffer_printf(&pair, "%s:%s", options->user, options->password))
		return outcome_no_memory(outcome);
	size = sodium_base64_encoded_len(pair.length, sodium_base64_VARIANT_ORIGINAL);
	mg_buffer_puts(header, "Authorization: Basic ");
	if ((end = mg_buffer_reserve(header, size)) != NULL) {
		sodium_bin2base64(end, size, (const unsigned char *)pair.data, pair.length,
		    sodium_base64_VARIANT_ORIGINAL);
		header->length += size - 1;
	}
	forget(&pair);
	return end != NULL || outcome_no_memory(outcome);
}

static bool
set_credential(
    struct server *server, const struct mgc_options *options, struct mgc_outcome *outcome)
{
	bool basic = options->user != NULL || options->password != NULL;

	if (options->token == NULL)
		return !basic || set_basic(&server->authorization, options, outcome);
	if (basic)
		return outcome_usage(
		    outcome, "give a token, or a user and a password, but not both");
	return set_bearer(&server->authorization, options->token, outcome);
}

bool
server_open(struct server *server, const char *target, const struct mgc_options *options,
    struct mgc_outcome *outcome)
{
	pthread_mutex_init(&server->pool_lock, NULL);
	if (!set_credential(server, options, outcome))
		return false;
	if (options->ca_file != NULL && !mg_buffer_puts(&server->ca_file, options->ca_file))
		return outcome_no_memory(outcome);
	if (mgc_is_url(target))
		return set_url(server, target, outcome);
	if (!mg_buffer_puts(&server->url, "http://localhost"))
		return outcome_no_memory(outcome);
	server->local = true;
	return embedded_open(&server->embedded, target, options, outcome) && libcurl_load(outcome);
}

static void
connection_free(struct connection *connection)
{
	libcurl.easy_cleanup(connection->easy);
	libcurl.multi_cleanup(connection->multi);
	free(connection);
}

static struct connection *
pool_pop(struct server *server)
{
	struct connection *connection;

	pthread_mutex_lock(&server->pool_lock);
	if ((connection = server->pool) != NULL) {
		server->pool = connection->next;
		server->pooled--;
	}
	pthread_mutex_unlock(&server->pool_lock);
	return connection;
}

void
server_close(struct server *server)
{
	while (server->pool != NULL)
		connection_free(pool_pop(server));
	if (server->local)
		embedded_close(&server->embedded);
	forget(&server->authorization);
	mg_buffer_free(&server->url);
	mg_buffer_free(&server->ca_file);
	pthread_mutex_destroy(&server->pool_lock);
}

static struct connection *
connection_new(void)
{
	struct connection *connection = calloc(1, sizeof *connection);

	if (connection == NULL)
		return NULL;
	connection->socket = CURL_SOCKET_BAD;
	connection->multi = libcurl.multi_init();
	connection->easy = libcurl.easy_init();
	if (connection->multi != NULL && connection->easy != NULL)
		return connection;
	connection_free(connection);
	return NULL;
}

/* An idle connection is readable only if the server has hung up. libcurl checks that by itself,
 * except with GnuTLS, and a request that was written to a dead one cannot be sent again. */
static bool
has_hung_up(const struct connection *connection)
{
	return poll(&(struct pollfd){ .fd = connection->socket, .events = POLLIN }, 1, 0) == 1;
}

struct connection *
server_take(struct server *server)
{
	struct connection *connection;

	while ((connection = pool_pop(server)) != NULL && server->tls && has_hung_up(connection))
		connection_free(connection);
	return connection != NULL ? connection : connection_new();
}

void
server_give_back(struct server *server, struct connection *connection)
{
	bool kept;

	pthread_mutex_lock(&server->pool_lock);
	if ((kept = server->pooled < MAX_POOLED)) {
		connection->next = server->pool;
		server->pool = connection;
		server->pooled++;
	}
	pthread_mutex_unlock(&server->pool_lock);
	if (!kept)
		connection_free(connection);
}
