#include "admin/server/peer_user.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>

#include "base/os/file.h"
#include "config/admin_address.h"

enum { DEFAULT_OVERFLOW_UID = 65534, MAX_PROC_FILE_BYTES = 16 << 10, MAX_ANSWER_BYTES = 4096 };

static void copy_endpoint(const sl_address *address, __be32 host[4], __be16 *port) {
    if (address->any.sa_family == AF_INET6) {
        memcpy(host, &address->v6.sin6_addr, sizeof address->v6.sin6_addr);
        *port = address->v6.sin6_port;
    } else {
        host[0] = address->v4.sin_addr.s_addr;
        *port = address->v4.sin_port;
    }
}

/* The kernel matches IPv4 addresses and their IPv6 spellings with each other. */
static sl_status find_socket(const sl_address *from, const sl_address *to,
                             struct inet_diag_msg *found, sl_error *err) {
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {.header = {.nlmsg_len = sizeof question,
                             .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                             .nlmsg_flags = NLM_F_REQUEST},
                  .body = {.sdiag_family = (uint8_t)from->any.sa_family,
                           .sdiag_protocol = IPPROTO_TCP,
                           .idiag_states = UINT32_MAX,
                           .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    copy_endpoint(from, question.body.id.idiag_src, &question.body.id.idiag_sport);
    copy_endpoint(to, question.body.id.idiag_dst, &question.body.id.idiag_dport);

    struct {
        struct nlmsghdr header;
        union {
            struct nlmsgerr failure;
            struct inet_diag_msg socket;
            char with_attributes[MAX_ANSWER_BYTES];
        };
    } answer = {0};
    /* The kernel has answered by the time that send returns. */
    SL_AUTO(sl_fd_close)
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0 || send(kernel, &question, sizeof question, 0) < 0 ||
        recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) < 0)
        return sl_fail_errno(err, errno, "ask the kernel through AF_NETLINK");
    if (answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return sl_fail_errno(err, -answer.failure.error, "find its socket with sock_diag");
    *found = answer.socket;
    return SL_OK;
}

/* A socket that was closed has no inode, and may show root as its user. Where no connection
 * matches, the kernel gives a socket that listens on the same port. */
static bool is_open_connection(const struct inet_diag_msg *found) {
    return found->idiag_inode != 0 &&
           (found->idiag_state == TCP_ESTABLISHED || found->idiag_state == TCP_FIN_WAIT1 ||
            found->idiag_state == TCP_FIN_WAIT2);
}

/* The number at `index` among those that a file of /proc starts with. */
static unsigned long read_number(const char *path, int index, unsigned long fallback) {
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    sl_error ignored;
    if (sl_read_file(path, MAX_PROC_FILE_BYTES, &text, &ignored) != SL_OK)
        return fallback;
    char *at = sl_buffer_text(&text);
    unsigned long number = fallback;
    for (int i = 0; i <= index; i++)
        number = strtoul(at, &at, 10);
    return number;
}

/* In a user namespace, all users that it does not map show as one id, which may be the worker's. */
static bool may_be_unmapped(uid_t user) {
    return user == read_number("/proc/sys/kernel/overflowuid", 0, DEFAULT_OVERFLOW_UID) &&
           read_number("/proc/self/uid_map", 2, 0) != UINT32_MAX;
}

sl_status sl_peer_user(int connection, uid_t *user, sl_error *err) {
    sl_address own = {0}, peer = {0};
    if (getsockname(connection, &own.any, &(socklen_t){sizeof own}) != 0 ||
        getpeername(connection, &peer.any, &(socklen_t){sizeof peer}) != 0)
        return sl_fail_errno(err, errno, "get its address");
    struct inet_diag_msg found = {0};
    SL_TRY(find_socket(&peer, &own, &found, err));
    /* Had the connection been reset meanwhile, another user's could now have the same ports. */
    if (!is_open_connection(&found) ||
        getpeername(connection, &peer.any, &(socklen_t){sizeof peer}) != 0)
        return sl_fail(err, SL_FATAL, "its socket is closed");
    if (may_be_unmapped(found.idiag_uid))
        return sl_fail(err, SL_FATAL, "its user has no id in the worker's user namespace");
    *user = found.idiag_uid;
    return SL_OK;
}
