/* worker/process/image.h: makes the program's code cheap to fork. */
#pragma once

/* Moves the code and the constants into huge pages, where the kernel has them to give. A fork
 * copies no mappings of a file's pages, so each worker would otherwise fault them in piece by
 * piece, and undo that at exit. They lie in a sealed memory file, and no mapping ever changes from
 * writable to executable, so this also works under systemd's MemoryDenyWriteExecute. Call it before
 * the seccomp filter, which forbids mapping code. */
void image_pin(void);
