"""ProFTPD with three clients at once, each of which lists, fetches and stores files."""

import io
import random
from collections.abc import Sequence
from contextlib import closing
from ftplib import FTP, Error
from functools import partial
from pathlib import Path

from scenarios.common import host
from scenarios.framework import HOST, Session, Stage, fetch, together

USERS = ("ann", "bob", "cy")
ARCHIVE = random.Random(0).randbytes(2 << 20)


def configuration(site: Path, port: int, more: str = "") -> str:
    return f"""
        ServerType standalone
        ServerIdent on "FTP server"
        DefaultAddress {HOST}
        SocketBindTight on
        Port {port}
        UseIPv6 off
        UseReverseDNS off
        User {host.account().pw_name}
        Group {host.group()}
        PidFile {site}/pid
        ScoreboardFile {site}/scoreboard
        SystemLog {site}/system.log
        TransferLog {site}/transfers.log
        DelayTable {site}/delays
        WtmpLog off
        AuthOrder mod_auth_file.c
        AuthUserFile {site}/users
        RequireValidShell off
        UseFtpUsers off
        {"DefaultRoot ~" if host.is_root() else ""}
        <IfModule mod_ctrls.c>
          ControlsEngine off
        </IfModule>
        {more}
    """


def session(proftpd: Path, extra: Sequence[str] = ()) -> Session:
    """Each client ends with the commands `extra`."""
    env = host.library_path("proftpd-core")
    secret = fetch.call(["openssl", "passwd", "-5", "-salt", "scenario", "secret"]).strip()
    ids = f"{host.account().pw_uid}:{host.account().pw_gid}"

    def perform(stage: Stage) -> bytes:
        homes = [host.own_folder(stage, user) for user in USERS]
        for user in USERS:
            stage.write(f"{user}/archive.bin", ARCHIVE)
        users = "".join(f"{home.name}:{secret}:{ids}::{home}:/bin/false\n" for home in homes)
        stage.write("users", users).chmod(0o600)
        path = stage.write("proftpd.conf", configuration(stage.folder, stage.port))
        with stage.serve([proftpd, "--nodaemon", "-c", path], env):
            return together(partial(_client, stage, extra), USERS)

    return perform


def _client(stage: Stage, extra: Sequence[str], user: str) -> bytes:
    fetched = io.BytesIO()
    with closing(FTP(timeout=60)) as ftp:
        replies = [ftp.connect(HOST, stage.port), ftp.login(user, "secret"), ftp.mkd("notes")]
        for n in range(3):
            replies.append(ftp.retrbinary("RETR archive.bin", fetched.write))
            replies.append(ftp.storbinary(f"STOR notes/{n}", io.BytesIO(ARCHIVE[n::50])))
            ftp.set_pasv(n % 2 == 1)
        replies += [ftp.rename("notes/0", "notes/first"), ftp.delete("notes/1")]
        replies += sorted(ftp.nlst("notes"))
        for command in ("SIZE archive.bin", "CWD missing", *extra):
            try:
                replies.append(ftp.sendcmd(command))
            except Error as refusal:
                replies.append(str(refusal))
        replies.append(ftp.quit())
    return repr(replies).encode() + fetched.getvalue()
