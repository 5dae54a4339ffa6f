/* Stands between a test's copy of the addon and Node, to see the end of a worker thread. */
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "tools/node/addon/bridge/js.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses the names */
__typeof__(napi_create_reference) __real_napi_create_reference, __wrap_napi_create_reference;
__typeof__(napi_delete_reference) __real_napi_delete_reference, __wrap_napi_delete_reference;
__typeof__(napi_wrap) __real_napi_wrap, __wrap_napi_wrap;

static atomic_int made, deleted;

napi_status
__wrap_napi_create_reference(napi_env env, napi_value value, uint32_t count, napi_ref *out)
{
	made++;
	return __real_napi_create_reference(env, value, count, out);
}

napi_status
__wrap_napi_delete_reference(napi_env env, napi_ref reference)
{
	deleted++;
	return __real_napi_delete_reference(env, reference);
}

/* Takes the file "armed", if it is there, and then returns only once the thread is terminated. */
napi_status
__wrap_napi_wrap(
    napi_env env, napi_value object, void *data, napi_finalize finalize, void *hint, napi_ref *out)
{
	napi_status status = __real_napi_wrap(env, object, data, finalize, hint, out);

	if (unlink("armed") == 0)
		while (napi_unwrap(env, object, &data) == napi_ok)
			usleep(1000);
	return status;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void __attribute__((destructor)) report(void)
{
	printf("references: %s, %d left\n", made > 0 ? "some made" : "none made", made - deleted);
}
