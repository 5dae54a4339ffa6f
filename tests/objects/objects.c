/* objects LOCATION VERB KEY...: mgd's object store, from the command line. Bytes pass through
 * standard input and output. A failure prints its kind and message, and exits 1. */
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/system/file.h"
#include "protocol/system/thread.h"
#include "supervisor/store/objects/objects.h"

static struct objects *store;

static void
interrupt(int number)
{
	(void)number;
	objects_interrupt(store); /* NOLINT(bugprone-signal-handler,cert-sig30-c): one write() */
}

static bool
print_object(void *left, const struct object *object)
{
	printf("%s %" PRIu64 "\n", object->key, object->size);
	return --*(long *)left != 0;
}

/* Each thread tries to be the first at every key, and prints where it was. */
static void *
race(void *keys)
{
	static atomic_int threads;
	char name = (char)('a' + threads++);
	struct mg_error error;

	for (char **key = keys; *key != NULL; key++)
		if (objects_put_new(store, *key, &name, 1, &error))
			printf("%s %c\n", *key, name);
		else if (error.code != MG_EXISTS)
			printf("%s\n", error.message);
	return NULL;
}

static bool
run(const char *verb, char **words, struct mg_error *error)
{
	MG_AUTO_BUFFER bytes = { 0 };
	const char *key = words[0];
	bool ok = true;

	if (strcmp(verb, "put") == 0 || strcmp(verb, "put-new") == 0) {
		mg_file_read(0, &bytes, SIZE_MAX);
		for (; ok && *words != NULL; words++)
			ok = (strcmp(verb, "put") == 0 ? objects_put : objects_put_new)(
			    store, *words, bytes.data, bytes.length, error);
		return ok;
	}
	if (strcmp(verb, "put-file") == 0)
		return objects_put_file(store, key, 0, error);
	if (strcmp(verb, "get-file") == 0)
		return objects_get_file(store, key, 1, error);
	if (strcmp(verb, "delete") == 0) {
		size_t count = 0;

		while (words[count] != NULL)
			count++;
		return objects_delete_many(store, (const char *const *)words, count, error);
	}
	if (strcmp(verb, "race") == 0) {
		mg_threads_work(4, race, words);
		return true;
	}
	if (strcmp(verb, "list") == 0) { /* PREFIX [AFTER [MOST]] */
		long left = words[1] != NULL && words[2] != NULL ? strtol(words[2], NULL, 10) : -1;

		return objects_list(store, key, words[1], print_object, &left, error);
	}
	ok = words[1] == NULL ? /* get KEY [OFFSET LENGTH] */
	    objects_get(store, key, &bytes, error)
			      : objects_get_part(store, key, strtoull(words[1], NULL, 10),
				    strtoull(words[2], NULL, 10), &bytes, error);
	if (bytes.length > 0)
		fwrite(bytes.data, 1, bytes.length, stdout);
	return ok;
}

int
main(int argc, char **argv)
{
	struct mg_error error = { 0 };
	bool ok = argc > 3 && (store = objects_open(argv[1], &error)) != NULL;

	signal(SIGTERM, interrupt);
	signal(SIGPIPE, SIG_IGN);
	ok = ok && run(argv[2], argv + 3, &error);
	objects_close(store);
	if (!ok)
		fprintf(stderr, "%s: %s\n",
		    error.code == MG_NOT_FOUND     ? "missing"
			: error.code == MG_EXISTS  ? "exists"
			: error.code == MG_INVALID ? "invalid"
						   : "failed",
		    error.message);
	return !ok;
}
