"""Exim's daemon, which forks for each connection and each delivery, and three senders at once."""

import re
import smtplib
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from scenarios.common import host
from scenarios.framework import HOST, Session, Stage, check, fetch, together

SENDERS = ("ann", "bob", "cy")
MESSAGES = 6


def configuration(exim: Path, site: Path, port: int) -> str:
    """Its only transport writes to a file, so no mail can leave."""
    return f"""
        exim_path = {exim}
        primary_hostname = mail.test
        local_interfaces = {HOST}.{port}
        spool_directory = {site}/spool
        log_file_path = {site}/spool/%slog
        pid_file_path = {site}/spool/pid
        notifier_socket =
        deliver_drop_privilege
        keep_environment = LD_* : NSS_WRAPPER_*
        host_lookup =
        rfc1413_hosts =
        tls_advertise_hosts =
        pipelining_connect_advertise_hosts =
        smtp_banner = mail.test ESMTP
        acl_smtp_rcpt = recipient
        acl_smtp_data = message

        begin acl
        recipient:
          accept local_parts = {" : ".join(SENDERS)}
        message:
          accept logwrite = $h_keywords:${{tr{{$h_subject:}}{{ }}{{_}}}}.

        begin routers
        everyone:
          driver = accept
          transport = mailbox

        begin transports
        mailbox:
          driver = appendfile
          file = {site}/mail/inbox
          lock_interval = 1s
    """


def session(exim: Path, untitled: bool = False) -> Session:
    """If `untitled`, one more message has no subject."""
    env = host.library_path("exim4-daemon-light")
    env["LD_PRELOAD"] = str(fetch.debian(["libnss-wrapper"]) / host.LIBRARIES / "libnss_wrapper.so")

    def perform(stage: Stage) -> bytes:
        host.own_folder(stage, "spool")
        inbox = host.own_folder(stage, "mail") / "inbox"
        path = stage.write("exim.conf", configuration(exim, stage.folder, stage.port))
        with stage.serve([exim, "-C", path, "-bdf"], env | _accounts(stage)):
            replies = together(partial(_send_all, stage), SENDERS)
            if untitled:
                replies += _send(stage, SENDERS[0], ["To: ann@mail.test\n\nNo subject.\n"])
            _await_deliveries(stage, replies.count(b"OK id="))
        check(inbox.exists(), "no mail was delivered")
        return re.sub(rb"id=[\w-]+", b"id=", replies)

    return perform


def _accounts(stage: Stage) -> dict[str, str]:
    """Debian's build wants its own user, which nss_wrapper gives it without changing the host."""
    uid, gid = host.account().pw_uid, host.account().pw_gid
    users = f"root:x:0:0::/:/bin/false\nDebian-exim:x:{uid}:{gid}::/:/bin/false\n"
    return {
        "NSS_WRAPPER_PASSWD": str(stage.write("passwd", users)),
        "NSS_WRAPPER_GROUP": str(stage.write("group", f"root:x:0:\nDebian-exim:x:{gid}:\n")),
    }


def _send_all(stage: Stage, sender: str) -> bytes:
    body = "A line of a message of about a kilobyte.\n" * 25
    return _send(stage, sender, [f"Subject: {sender} {n}\n\n{body}" for n in range(MESSAGES)])


def _send(stage: Stage, sender: str, messages: list[str]) -> bytes:
    with closing(smtplib.SMTP(HOST, stage.port, "client.test", timeout=60)) as smtp:
        replies: list[object] = [smtp.ehlo()]
        try:
            for message in messages:
                replies += [smtp.mail(f"{sender}@client.test"), smtp.rcpt(f"{sender}@mail.test")]
                replies += [smtp.rcpt("stranger@mail.test"), smtp.data(message)]
            replies.append(smtp.quit())
        except smtplib.SMTPServerDisconnected:
            replies.append("hung up")
    return repr(replies).encode()


def _await_deliveries(stage: Stage, count: int) -> None:
    deadline = time.monotonic() + 60
    while (stage.folder / "spool/mainlog").read_bytes().count(b" Completed") < count:
        check(time.monotonic() < deadline, "mail was left in the queue")
        time.sleep(0.05)
