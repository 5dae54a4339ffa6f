/* worker/process/image.h: makes the program's code cheap to fork. */
#pragma once

/* Moves the code into one huge page, where the kernel has one to give. A fork copies no mappings of
 * a file's pages, so each worker would otherwise fault its code in piece by piece, and undo that at
 * exit. Call it before the seccomp filter, which forbids mapping code. */
void image_pin(void);
