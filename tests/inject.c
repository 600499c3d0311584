// inject full|kill N PROGRAM [ARG...]
//
// Runs PROGRAM and spoils its Nth file operation: `full` fails it with ENOSPC, and `kill` ends the
// process just before its Nth rename or unlink. One count covers all threads, where strace keeps one
// for each. Child processes are left alone. Prints the call and exits 0, or exits 1 if there was no Nth.

#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum sort { WRITES, SYNCS, CREATES, RENAMES };

#define CALL(name, sort) {SYS_##name, #name, sort}
static const struct call {
    int number;
    const char *name;
    enum sort sort;
} calls[] = {
    CALL(write, WRITES),    CALL(writev, WRITES),   CALL(pwrite64, WRITES),   CALL(fsync, SYNCS),
    CALL(fdatasync, SYNCS), CALL(mkdirat, CREATES), CALL(renameat2, RENAMES), CALL(unlinkat, RENAMES),
#ifdef SYS_renameat
    CALL(renameat, RENAMES),
#endif
#ifdef SYS_rename
    CALL(mkdir, CREATES),   CALL(rename, RENAMES),  CALL(unlink, RENAMES),
#endif
};
enum { CALLS = sizeof calls / sizeof *calls };

// From here on, each of `calls` in this process and its children waits for an answer on the result.
static int intercept(void) {
    struct sock_filter filter[CALLS + 3] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        [CALLS + 1] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    for (int at = 0; at < CALLS; at++)
        filter[at + 1] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, calls[at].number, CALLS - at, 0);
    struct sock_fprog program = {CALLS + 3, filter};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
}

// The call, if a thread of `process` made it and it counts. A pipe does not run out of space.
static const struct call *counted(const struct seccomp_notif *made, pid_t process, int kills) {
    const struct call *call = calls;
    while (call->number != made->data.nr) call++;
    char path[64];
    struct stat target;
    snprintf(path, sizeof path, "/proc/%d/task/%u", process, made->pid);
    if (access(path, F_OK) || (kills && call->sort != RENAMES)) return NULL;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", process, (int)made->data.args[0]);
    return call->sort != WRITES || (!stat(path, &target) && S_ISREG(target.st_mode)) ? call : NULL;
}

int main(int count, char **args) {
    if (count < 4) errx(2, "usage: inject full|kill N PROGRAM [ARG...]");
    int kills = !strcmp(args[1], "kill"), left = atoi(args[2]), silence = open("/dev/null", O_WRONLY);
    // The filter catches this process too, so it says what it has to through `pwritev2`.
    int listener = intercept();
    if (listener < 0) err(2, "seccomp");
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
    pid_t process = fork();
    if (!process) {
        dup2(silence, STDOUT_FILENO);
        execv(args[3], args + 3);
        _exit(127);
    }
    // Children that outlive a kill still need their answers.
    while (waitpid(-1, NULL, WNOHANG) >= 0) {
        struct pollfd waiting = {listener, POLLIN, 0};
        struct seccomp_notif made = {0};
        if (poll(&waiting, 1, 1) < 1 || ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &made)) continue;
        struct seccomp_notif_resp answer = {.id = made.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        const struct call *call = counted(&made, process, kills);
        if (call && --left == 0) {
            struct iovec name = {(void *)call->name, strlen(call->name)};
            pwritev2(STDOUT_FILENO, &name, 1, -1, 0);
            answer = (struct seccomp_notif_resp){.id = made.id, .error = -ENOSPC};
            if (kills) kill(process, SIGKILL);
        }
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
    return left > 0;
}
