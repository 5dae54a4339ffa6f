#include "worker/process/stack.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "worker/job.h"
#include "worker/process/sandbox.h"

#define STACK_SIZE ((uintptr_t)8 << 20)
/* A frame that does not fit faults at most this far beyond the limit. */
#define STACK_OVERSHOOT ((uintptr_t)1 << 20)
#define HANDLER_STACK_SIZE 65536

static struct worker *guarded;
static uintptr_t stack_top;

/* Returning repeats the fault, which is then fatal. That is right for any other crash, and inside
 * the fence, where only reconciliation can tell what happened. */
static void
on_fault(int number, siginfo_t *fault, void *context)
{
	static char text[] = "out of stack: the statement, or the views and triggers that it uses, "
			     "are nested too deeply";
	struct mg_message message = { .type = MG_MSG_DONE,
		.done = { .code = MG_MEMORY_LIMIT_EXCEEDED, .exiting = true } };

	(void)context;
	if (fault->si_code <= 0) /* sent with kill(), so it will not repeat */
		_exit(128 + number);
	if (stack_top - (uintptr_t)fault->si_addr > STACK_SIZE + STACK_OVERSHOOT ||
	    !guarded->busy || guarded->phase == MG_COMMIT_CRITICAL)
		return;
	job_send(
	    guarded, &message, &(struct mg_parcel){ .payload = text, .length = sizeof text - 1 });
	_exit(EXIT_FAILURE);
}

bool
stack_guard(struct worker *worker)
{
	static char spare[HANDLER_STACK_SIZE];
	struct sigaction action = { .sa_sigaction = on_fault,
		.sa_flags = (int)(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND) };

	guarded = worker;
	stack_top = (uintptr_t)__builtin_frame_address(0);
	return (sandbox_limit(RLIMIT_STACK, STACK_SIZE) &&
		   sigaltstack(&(stack_t){ .ss_sp = spare, .ss_size = sizeof spare }, NULL) == 0 &&
		   sigaction(SIGSEGV, &action, NULL) == 0) ||
	    mg_fail_errno(&worker->error, "could not guard the stack");
}
