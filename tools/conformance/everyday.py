"""Everyday programs. Each script must print the same recorded as unrecorded, and replay exactly."""

import shutil
from dataclasses import dataclass

from overdub.tools.conformance import runs
from overdub.tools.conformance.results import CaseResult, Outcomes, Stage, Store

_TREE = "mkdir -p t/a t/b; seq 20000 > t/a/x; echo y > t/b/y; ln -s a/x t/l; ln t/b/y t/h; "
_HELLO = r"""printf '#include <stdio.h>\nint main(void) { puts("hi"); }\n' > a.c; """
_GIT = "git -c user.name=a -c user.email=a@example.org -c init.defaultBranch=main"

# By the program that each needs.
SCRIPTS = {
    "awk": "seq 1000 | awk '{ s += $1; print $1 | \"sort -rn | head -1\" } END { print s }'",
    "bash": "bash -mc 'sleep 9 & kill %1; wait %1; echo $?; diff <(seq 3) <(seq 4); "
    "coproc cat; echo hi >&${COPROC[1]}; read -u ${COPROC[0]} x; echo $x'",
    "bc": "echo 'scale=200; 4*a(1)' | bc -l",
    "chroot": "chroot / true; setpriv --no-new-privs --inh-caps=-all id -u",
    "cp": _TREE + "truncate -s 9M t/sparse; cp -a t u; mv u v; diff -r t v; du -sb v; rm -r v",
    "curl": "echo page > p; python3 -m http.server -b 127.0.0.1 8000 2> /dev/null > log & "
    "curl -s --retry 30 --retry-connrefused http://127.0.0.1:8000/p; kill $!",
    "dd": "dd if=/dev/zero of=f bs=64k count=16 conv=fsync status=none; sha256sum f",
    "file": "file -L /bin/sh /etc/passwd",
    "find": _TREE + "find t -type f -print0 | sort -z | xargs -0 -P2 -n1 wc -c | sort",
    "flock": "flock l sh -c 'flock -n l true; echo $?'; timeout 0.1 sleep 9; echo $?",
    "gcc": _HELLO + "gcc -O2 -pipe a.c && ./a.out && strip a.out && ldd a.out | wc -l",
    "gdb": "gdb -batch -ex 'info functions ^setenv$' -ex 'print 6 * 7' /bin/sh",
    "git": _TREE + f"cd t; {_GIT} init -q; git add .; {_GIT} commit -qm one; git gc -q; "
    "git clone -q . ../u; git -C ../u fsck; git grep -c 99; git rev-parse HEAD^{tree}",
    "go": r"""printf 'package main\nfunc  main( ) { println(1) }\n' > m.go; """
    "gofmt m.go; go version",
    "gpg": "mkdir -m 700 .gnupg; "
    "echo text | gpg -q --batch --passphrase p -c --s2k-count 1024 | "
    "gpg -q --batch --passphrase p -d; gpgconf --kill all",
    "grep": _TREE + "grep -rc 7 t | sort; sed -i 's/1/one/' t/a/x; grep -Pc 'one\\d+' t/a/x",
    "ip": "ip -o address show lo; ip route show table local; ss -ltn",
    "java": """echo 'class A { public static void main(String[] a) { System.out.println(7); } }' """
    "> A.java; java -Xshare:auto -XX:TieredStopAtLevel=1 A.java",
    "jq": "seq 100 | jq -s 'map(. * 2) | add'",
    "less": "seq 99 > f; script -qec 'less -E +G f' /dev/null < /dev/null | grep -c 99",
    "make": r"printf 'all: a b c\na b c:\n\t@$(MAKE) -s $@.x\n%%.x:\n\t@echo $@ > $@\n' "
    "> Makefile; make -j3; cat *.x",
    "man": "man -w true; man true 2>&1 | head -4",
    "node": """node -e 'require("child_process").exec("echo hi", (e, out) => """
    """require("fs").promises.writeFile("f", out).then(() => console.log(out)))'""",
    "openssl": "openssl req -x509 -newkey ed25519 -nodes -keyout k -subj /CN=a 2> /dev/null | "
    "openssl x509 -noout -subject",
    "perl": """perl -e 'if (open F, "-|") { print <F> } else { """
    r"""$SIG{ALRM} = sub { print "ring\n"; exit }; alarm 1; 1 while 1 }'""",
    "ps": "sh -c 'ps -o comm= -p $$; ls /proc/self/fd; pgrep -c sleep; free | wc -l'",
    "sort": "seq 300000 | sort --parallel=2 -S 1M -r | uniq | cksum",
    "sqlite3": "sqlite3 d 'pragma journal_mode=wal; pragma mmap_size=999999; create table t(x); "
    "insert into t select value from generate_series(1, 9999)'; sqlite3 d 'select sum(x) from t'",
    "ssh-keygen": "ssh-keygen -qt ed25519 -N '' -f k; ssh-agent sh -c 'ssh-add -q k; "
    "ssh-add -l' | wc -l",
    "tar": _TREE
    + "tar czf a.tgz t; mkdir u; tar xzf a.tgz -C u; diff -r t u/t; tar tf a.tgz | sort",
    "tmux": "tmux -S s new -d 'echo inside; tmux wait -S shown; read x'; tmux -S s wait shown; "
    "tmux -S s ls -F '#{session_windows}'; tmux -S s kill-server",
    "unshare": "unshare -rmpfu --mount-proc sh -c 'hostname box; mount -t tmpfs none /mnt; "
    "echo $$ > /mnt/pid; cat /mnt/pid; hostname'",
    "vim": r"seq 5 > f; printf 'ddp:wq\r' > keys; script -qec 'vim -u NONE -s keys f' log "
    "> /dev/null < /dev/null; cat f",
    "xz": "seq 200000 | xz -0 -T2 --block-size=200k | xz -d | cksum",
    "zstd": "seq 200000 > f; zstd -q -T2 f; zstd -dc f.zst | cksum",
}

# Its threads wake on timers more often than its memory can be summed.
_TOO_LARGE_TO_CHECK = {"java"}


@dataclass(frozen=True)
class Programs:
    name = "programs"

    def run_unrecorded(self) -> Outcomes:
        return {
            name: CaseResult(Stage.UNRECORDED)
            if shutil.which(name, path=runs.SEARCH_PATH)
            else CaseResult(Stage.NONE, "it is not installed")
            for name in SCRIPTS
        }

    def record_and_replay(self, cases: list[str], store: Store) -> Outcomes:
        return {name: _compare(name, store) for name in cases}


def _compare(name: str, store: Store) -> CaseResult:
    command = ["sh", "-c", SCRIPTS[name]]
    with runs.folder() as place:
        alone = runs.run(command, place)
    if alone.status != 0 or not alone.stdout:
        return CaseResult(Stage.NONE, f"it ended with status {alone.status}\n{alone.stderr}")
    with runs.folder() as place:
        recorded = runs.run(command, place, place / "take", check=name not in _TOO_LARGE_TO_CHECK)
        if (recorded.status, recorded.stdout) != (alone.status, alone.stdout):
            return CaseResult(Stage.UNRECORDED, f"{recorded}, where unrecorded it gave {alone}")
        replay = runs.replay(place / "take")
        if replay.problem or replay.stdout != recorded.stdout:
            store.keep(place / "take", name)
            return CaseResult(Stage.RECORDED, replay.problem or "the replay printed other text")
    return CaseResult(Stage.REPLAYED)
