// The life of the Go runtime within a foreign process.
#pragma once

#include <stdbool.h>

#pragma GCC visibility push(hidden)

// go_start starts the Go runtime if need be. It returns false in the forked
// child of a process that had started it, where Go's threads do not exist.
bool go_start(void);

// go_is_running reports whether it has been started, and no fork has come since.
bool go_is_running(void);

// go_is_ours is also false in a child of vfork, which shares this memory and runs no fork handler.
bool go_is_ours(void);

// go_adopt_thread makes a thread of the program's safe for calls into Go, once that is running.
// go_release_thread frees what that has taken, when the thread ends.
void go_adopt_thread(void);
void go_release_thread(void);

#pragma GCC visibility pop
