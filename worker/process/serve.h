/* worker/process/serve.h: a worker's life, from the fork to its exit. */
#pragma once
#include "worker/worker.h"

_Noreturn void serve(struct worker *, int socket, int block_fd);
