/* Changes what a path means while calls on it are under way.
 *
 *   race calls all|following COUNT PATH [OTHER]   makes COUNT calls on PATH, which a thread flips to OTHER
 *   race reads COUNT PATH [OTHER]                 the same, but it only reads
 *   race swap FIRST SECOND                        exchanges two names until it is killed
 *
 * The first two print how many calls worked, how many failed, and how many read a canary. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char path[PATH_MAX];
static unsigned long leaks;

static void *flip(void *argument) {
    char *const *spellings = argument;
    for (unsigned long turn = 0;; turn++) {
        const char *from = spellings[turn % 2];
        volatile char *to = path;
        while ((*to++ = *from++)) {}
        /* Each spelling must be whole for a while, or most calls would see only a mixture. */
        for (volatile int wait = 0; wait < 200; wait++) {}
    }
    return NULL;
}

static int read_with(int flags) {
    static char text[1 << 16];
    int file = open(path, flags | O_NONBLOCK);
    if (file < 0) return -1;
    ssize_t length = read(file, text, sizeof text);
    if (length > 0 && memmem(text, length, "canary-", 7)) leaks++;
    return close(file);
}

static int write_with(int flags) {
    int file = open(path, flags | O_WRONLY, 0755);
    if (file < 0) return -1;
    ssize_t written = write(file, "planted\n", 8);
    return close(file) | (written < 0 ? -1 : 0);
}

/* The first seven follow a symlink, and leave it in place. */
enum { READING = 1, FOLLOWING = 7, ALL = 16 };

static int call(unsigned long kind) {
    switch (kind) {
    case 0: return read_with(O_RDONLY);
    case 1: return write_with(O_CREAT | O_APPEND);
    case 2: return read_with(O_RDWR);
    case 3: return chmod(path, 0711);
    case 4: return truncate(path, 1);
    case 5: return utimensat(AT_FDCWD, path, NULL, 0);
    case 6: return linkat(AT_FDCWD, path, AT_FDCWD, "spare", AT_SYMLINK_FOLLOW) | unlink("spare");
    case 7: return rename(path, "spare");
    case 8: return link("spare", path);
    case 9: return unlink(path);
    case 10: return rename("spare", path);
    case 11: return unlink(path);
    case 12: return symlink("spare", path) | unlink(path);
    case 13: return mkdir(path, 0777);
    case 14: return rmdir(path);
    default: return write_with(O_CREAT | O_EXCL);
    }
}

static int make_calls(unsigned long kinds, char **arguments) {
    unsigned long count = strtoul(arguments[0], NULL, 10), worked = 0;
    pthread_t flipper;
    snprintf(path, sizeof path, "%s", arguments[1]);
    if (arguments[2] && pthread_create(&flipper, NULL, flip, arguments + 1)) return 1;
    for (unsigned long made = 0; made < count; made++) worked += call(made % kinds) == 0;
    printf("%lu %lu %lu\n", worked, count - worked, leaks);
    return 0;
}

int main(int count, char **arguments) {
    const char *verb = count > 3 ? arguments[1] : "";
    if (!strcmp(verb, "reads")) return make_calls(READING, arguments + 2);
    if (!strcmp(verb, "calls") && count > 4)
        return make_calls(strcmp(arguments[2], "all") ? FOLLOWING : ALL, arguments + 3);
    if (strcmp(verb, "swap")) return 2;
    while (renameat2(AT_FDCWD, arguments[2], AT_FDCWD, arguments[3], RENAME_EXCHANGE) == 0) {}
    perror("swap");
    return 1;
}
