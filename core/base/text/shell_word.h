/* For messages that offer a command to paste. Thread: any. */
#pragma once

/* The text as one word of a POSIX shell, quoted only if it has to be. Owns: the caller. */
char *sl_shell_word(const char *text);
