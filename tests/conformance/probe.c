/* Makes the system calls that no shell can, for the conformance cases. It prints "ok" or "errno N".
 * The verbs from deny on instead set the scene and run the rest of their arguments. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <netinet/in.h>
#include <unistd.h>

static int report(long result) {
    if (result < 0) {
        printf("errno %d\n", errno);
        return 1;
    }
    puts("ok");
    return 0;
}

static void must(long result) {
    if (result < 0) exit(report(result) + 98);
}

static unsigned long number(const char *text) { return strtoul(text, NULL, 0); }

static void put(const char *file, const char *text) {
    int fd = open(file, O_WRONLY);
    must(write(fd, text, strlen(text)));
    close(fd);
}

union address {
    struct sockaddr any;
    struct sockaddr_in tcp;
    struct sockaddr_un local;
};

/* TEXT is a port on the loopback, @NAME for an abstract socket, or a path. Returns the length. */
static socklen_t parse_address(const char *text, union address *address) {
    memset(address, 0, sizeof *address);
    if (number(text)) {
        address->tcp.sin_family = AF_INET;
        address->tcp.sin_port = htons(number(text));
        address->tcp.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        return sizeof address->tcp;
    }
    address->local.sun_family = AF_UNIX;
    strncpy(address->local.sun_path, text, sizeof address->local.sun_path - 1);
    socklen_t length = offsetof(struct sockaddr_un, sun_path) + strlen(address->local.sun_path);
    if (text[0] == '@') address->local.sun_path[0] = 0;
    return length;
}

enum use { CONNECT, READ_GREETING, SERVE };

static int use_socket(const char *address, enum use use) {
    union address peer;
    socklen_t length = parse_address(address, &peer);
    int fd = socket(peer.any.sa_family, SOCK_STREAM, 0);
    if (use == CONNECT) return report(connect(fd, &peer.any, length));
    if (use == READ_GREETING) {
        char greeting[8] = "";
        must(connect(fd, &peer.any, length));
        must(read(fd, greeting, sizeof greeting - 1));
        return puts(greeting) < 0;
    }
    must(bind(fd, &peer.any, length));
    must(listen(fd, 8));
    /* The parent returns once the server is listening. */
    if (fork()) return report(0);
    for (;;) {
        int client = accept(fd, NULL, NULL);
        puts("a client came");
        fflush(stdout);
        send(client, "hello", 5, MSG_NOSIGNAL);
        close(client);
    }
}

static union address flipped, spellings[2];

static int flip(void *unused) {
    (void)unused;
    for (unsigned long turn = 0;; turn++) {
        *(volatile union address *)&flipped = spellings[turn % 2];
        for (volatile int wait = 0; wait < 200; wait++) {}
    }
    return 0;
}

/* Connects to an address that keeps changing, until that has both worked and failed COUNT times. */
static int connect_while_flipping(const char *first, const char *second, unsigned long count) {
    static char stack[65536] __attribute__((aligned(16)));
    socklen_t length = parse_address(first, &spellings[0]);
    parse_address(second, &spellings[1]);
    pid_t flipper = clone(flip, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
    must(flipper);
    for (unsigned long answers[2] = {0}; answers[0] < count || answers[1] < count;) {
        int fd = socket(spellings[0].any.sa_family, SOCK_STREAM, 0);
        must(fd);
        answers[connect(fd, &flipped.any, length) == 0]++;
        close(fd);
    }
    return report(kill(flipper, SIGKILL));
}

static int make_sockets(unsigned long to_close, unsigned long to_keep) {
    for (unsigned long made = 0; made < to_close + to_keep; made++) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        if (fd < 0) return report(fd);
        if (made < to_close) close(fd);
    }
    return report(0);
}

/* Has the kernel send SIGIO to OWNER, in each way that one can be named. */
static int cause_sigio(int owner) {
    struct f_owner_ex extended = {owner < 0 ? F_OWNER_PGRP : F_OWNER_PID, abs(owner)};
    int pair[2];
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    int result = fcntl(pair[0], F_SETOWN, owner);
    fcntl(pair[0], F_SETOWN_EX, &extended);
    ioctl(pair[0], FIOSETOWN, &owner);
    ioctl(pair[0], SIOCSPGRP, &owner);
    must(fcntl(pair[0], F_SETFL, O_ASYNC));
    must(write(pair[1], "x", 1));
    return report(result);
}

static void load_filter(struct sock_filter *code, unsigned short length, unsigned flags) {
    struct sock_fprog program = {length, code};
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    long listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    must(listener);
    if (flags) must(fcntl(listener, F_SETFD, 0));
}

/* Takes the one seccomp listener that a process can have, as WSL2 does. No broker can then run. */
static void intercept(void) {
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    load_filter(&allow, 1, SECCOMP_FILTER_FLAG_NEW_LISTENER);
}

static void deny_namespaces(unsigned error) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_NEWUSER, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    load_filter(code, sizeof code / sizeof *code, 0);
}

/* Makes CALL fail with ERRNO, or kill its caller if that is 0, if its first argument is FIRST or FIRST is "any". */
static void deny(unsigned call, const char *first, unsigned error) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | (strcmp(first, "any") ? BPF_JEQ : BPF_JGE) | BPF_K, number(first), 0, 1),
        BPF_STMT(BPF_RET | BPF_K, error ? SECCOMP_RET_ERRNO | error : SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    load_filter(code, sizeof code / sizeof *code, 0);
}

/* Mounts in namespaces of its own, so the host never sees it. */
static void mount_privately(char *const *arguments) {
    char users[64], groups[64];
    snprintf(users, sizeof users, "%u %u 1", geteuid(), geteuid());
    snprintf(groups, sizeof groups, "%u %u 1", getegid(), getegid());
    must(unshare(CLONE_NEWUSER | CLONE_NEWNS));
    put("/proc/self/setgroups", "deny");
    put("/proc/self/uid_map", users);
    put("/proc/self/gid_map", groups);
    must(mount(arguments[0], arguments[1], "tmpfs", number(arguments[2]), NULL));
}

static void touch(const char *file) { must(close(open(file, O_WRONLY | O_CREAT, 0666))); }

/* Yama lets only an ancestor trace, unless the tracee says otherwise. */
static void allow_any_tracer(void) { prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); }

/* The tracee then stops on its way out, and nobody lets it go on. */
static long seize(pid_t tracee) { return ptrace(PTRACE_SEIZE, tracee, 0, PTRACE_O_TRACEEXIT); }

/* A grandchild traces its parent and grandparent, and all ignore SIGTERM. */
static int trace_ancestors(const char *when_seized, const char *when_done) {
    pid_t ancestors[2];
    signal(SIGTERM, SIG_IGN);
    for (int at = 0; at < 2; at++) {
        ancestors[at] = getpid();
        allow_any_tracer();
        if (fork()) for (;;) pause();
        setsid();
    }
    must(seize(ancestors[0]));
    must(seize(ancestors[1]));
    touch(when_seized);
    sleep(30);
    touch(when_done);
    return 0;
}

static int sleep_for_good(void *unused) {
    (void)unused;
    for (;;) syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
    return 0;
}

/* Prints how many processes it could start, up to MOST. They share its memory, which is quick. */
static int count_forks(unsigned long most) {
    enum { STACK_BYTES = 4096 };
    static char stacks[16384][STACK_BYTES] __attribute__((aligned(16)));
    unsigned long count = 0;
    syscall(SYS_getpid);
    while (count < most && count < sizeof stacks / STACK_BYTES &&
           clone(sleep_for_good, stacks[count] + STACK_BYTES, CLONE_VM | CLONE_FILES | SIGCHLD, NULL) > 0)
        count++;
    printf("%lu\n", count);
    return 0;
}

/* Touches this many MiB and holds them, while COPIES children of each of fork and vfork share them. */
static int share_memory(unsigned long mebibytes, unsigned long copies) {
    static char stack[65536] __attribute__((aligned(16)));
    char *pages = mmap(NULL, mebibytes << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 1, mebibytes << 20);
    for (; copies > 0; copies--) {
        if (!fork()) return pause();
        must(clone(sleep_for_good, stack + sizeof stack - 4096 * copies, CLONE_VM | SIGCHLD, NULL));
    }
    touch("sharing");
    return pause();
}

/* Has a timer send SIGNAL in ten minutes. */
static void set_timer(int signal_number) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal_number};
    struct itimerspec when = {.it_value = {.tv_sec = 600}};
    int timer;
    must(syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer));
    must(syscall(SYS_timer_settime, timer, 0, &when, NULL));
}

int main(int count, char **arguments) {
    const char *verb = count > 2 ? arguments[1] : "";
    char **rest = arguments + 2;
    if (!strcmp(verb, "syscall")) {
        unsigned long values[5] = {0};
        for (int at = 0; at < 5 && at + 2 < count; at++) values[at] = number(rest[at]);
        return report(syscall(values[0], values[1], values[2], values[3], values[4], 0, 0));
    }
    if (!strcmp(verb, "ioctl")) {
        char data[256] = "x";
        return report(syscall(SYS_ioctl, open(rest[0], O_RDWR | O_NOCTTY), number(rest[1]), data));
    }
    if (!strcmp(verb, "open")) return report(open(rest[0], (int)number(rest[1])));
    if (!strcmp(verb, "truncate")) return report(truncate(rest[0], 0));
    if (!strcmp(verb, "rename")) return report(rename(rest[0], rest[1]));
    if (!strcmp(verb, "connect")) return use_socket(rest[0], CONNECT);
    if (!strcmp(verb, "greeting")) return use_socket(rest[0], READ_GREETING);
    if (!strcmp(verb, "serve")) return use_socket(rest[0], SERVE);
    if (!strcmp(verb, "flip")) return connect_while_flipping(rest[0], rest[1], number(rest[2]));
    if (!strcmp(verb, "sockets")) return make_sockets(number(rest[0]), number(rest[1]));
    if (!strcmp(verb, "sigio")) return cause_sigio(atoi(rest[0]));
    if (!strcmp(verb, "create")) return report(open(rest[0], O_WRONLY | O_CREAT, number(rest[1])));
    if (!strcmp(verb, "forks")) return count_forks(number(rest[0]));
    if (!strcmp(verb, "hold")) return share_memory(number(rest[0]), number(rest[1]));
    if (!strcmp(verb, "trace-ancestors")) return trace_ancestors(rest[0], rest[1]);
    if (!strcmp(verb, "trace")) return seize(number(rest[0])) < 0 ? report(-1) : pause();
    if (!strcmp(verb, "be-traced")) {
        char id[16];
        allow_any_tracer();
        snprintf(id, sizeof id, "%d\n", getpid());
        put(rest[0], id);
        return pause();
    }
    if (!strcmp(verb, "stop")) {
        for (unsigned long left = number(rest[0]); left > 0; left--) raise(SIGSTOP);
        return 0;
    }
    if (!strcmp(verb, "timer")) {
        set_timer(number(rest[0]));
        report(0);
        fflush(stdout);
        return pause();
    }
    if (!strcmp(verb, "deny")) {
        deny(number(rest[0]), rest[1], number(rest[2]));
        rest += 3;
    } else if (!strcmp(verb, "deny-namespaces")) {
        deny_namespaces(number(*rest++));
    } else if (!strcmp(verb, "intercept")) {
        intercept();
    } else if (!strcmp(verb, "mount")) {
        mount_privately(rest);
        rest += 3;
    } else if (!strcmp(verb, "session")) {
        /* As a login does, since the tests may have been started with some ignored, as by nohup. */
        for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
        must(setsid());
        must(ioctl(0, TIOCSCTTY, 0));
    } else {
        return 2;
    }
    return report(execvp(rest[0], rest));
}
