"""Confining a worker on Linux. docs/security.md says what each layer does and does not stop."""

import contextlib
import ctypes
import errno
import os
import signal
import stat
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

LAYERS = ("landlock", "seccomp", "uid")

_SYSTEM_FILES = (
    *("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", "/dev/urandom"),
    *("/proc/cpuinfo", "/sys/devices/system/cpu"),  # torch chooses its kernels by these
)
# All that computing, reading libraries and using a scratch folder need. Others fail with EPERM.
_HARMLESS_CALLS = """
    read readv pread64 write writev pwrite64 open openat close lseek dup dup2 dup3 pipe pipe2
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 getdents64
    readlink readlinkat getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat
    renameat2 ftruncate fsync fdatasync umask mmap munmap mremap mprotect madvise brk membarrier
    futex set_robust_list rseq sched_yield sched_getaffinity getcpu nanosleep clock_nanosleep
    poll ppoll select pselect6 pause rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack
    setitimer getitimer alarm restart_syscall clock_gettime clock_getres gettimeofday time times
    getrusage getrlimit getrandom getpid getppid gettid getuid geteuid getgid getegid uname
    sysinfo arch_prctl exit exit_group
"""
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_ASK_FOR_VERSION, _PATH_BENEATH = 1, 1  # a flag of the first, and a kind of rule for the second
_WRITE_FILE, _READ_FILE, _READ_FOLDER, _TRUNCATE = 1 << 1, 1 << 2, 1 << 3, 1 << 14
_REMOVE_FOLDER, _REMOVE_FILE, _MAKE_FOLDER, _MAKE_FILE = 1 << 4, 1 << 5, 1 << 7, 1 << 8
_MOVE = 1 << 13
_ARRANGE = _REMOVE_FOLDER | _REMOVE_FILE | _MAKE_FOLDER | _MAKE_FILE | _MOVE
_USE_SCRATCH = _WRITE_FILE | _READ_FILE | _READ_FOLDER | _TRUNCATE | _ARRANGE
# A ruleset may name only the rights that the kernel's version of Landlock knows.
_FILE_RIGHTS_BY_ABI, _ALL_FILE_RIGHTS = {1: 13, 2: 14, 3: 15, 4: 15}, 16
_TCP_SINCE_ABI, _BIND_AND_CONNECT = 4, 0b11
_SCOPES_SINCE_ABI, _SOCKETS_AND_SIGNALS = 6, 0b11
_SET_PARENT_DEATH_SIGNAL, _SET_NO_NEW_PRIVILEGES, _CLONE_THREAD = 1, 38, 0x10000
_CAPABILITIES_VERSION_3 = 0x20080522
_IGNORE_FILE_PERMISSIONS = 1 << 1 | 1 << 2  # CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH
_HARMLESS_FCNTLS = (0, 1, 2, 3, 4, 1030)  # F_DUPFD, F_GETFD to F_SETFL, and F_DUPFD_CLOEXEC
_HARMLESS_IOCTLS = (0x5401, 0x5450, 0x5451)  # TCGETS, FIONCLEX and FIOCLEX


class Sandbox:
    """Prepared once, in the warm parent; `enter` then takes about a millisecond."""

    def __init__(self, readable: Sequence[Path], secret: Sequence[Path], layers: Sequence[str]):
        self.libc = ctypes.CDLL(None, use_errno=True)
        self.abi = 0
        if "landlock" in layers:
            self.abi = self.libc.syscall(_CREATE_RULESET, None, 0, _ASK_FOR_VERSION)
        self.rules: list[tuple[int, int]] = []
        if self.abi > 0:
            hidden = [path.resolve() for path in secret if path.exists()]
            for path in {path.resolve() for path in [*readable, *map(Path, _SYSTEM_FILES)]}:
                self.rules += _reading_rules(path, hidden)
            self.rules.append(
                (os.open(os.devnull, os.O_PATH), _READ_FILE | _WRITE_FILE | _TRUNCATE)
            )
        # Without Landlock, root can still become a user who owns nothing.
        self.changes_user = (
            "uid" in layers
            and self.abi <= 0
            and os.getuid() == 0
            and all(map(_is_public, readable))
        )
        self.seccomp = None
        if "seccomp" in layers:
            with contextlib.suppress(ImportError, RuntimeError, OSError):  # no libseccomp
                import pyseccomp

                self.seccomp = pyseccomp

    def enter(self, scratch: Path) -> list[str]:
        """Confine this process for good, and name the layers that hold."""
        self.libc.prctl(_SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
        layers = []
        if self.abi > 0 and self._restrict_files(scratch):
            layers.append("landlock")
        if self.changes_user:
            with contextlib.suppress(OSError):  # a container may have no other user
                user = 50_000 + os.getpid() % 10_000
                os.chown(scratch, user, user)
                os.setgroups([])
                os.setgid(user)
                os.setuid(user)
                layers.append("uid")
        # Root keeps only the right to read libraries that another user installed.
        header, sets = (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION_3, 0), (ctypes.c_uint32 * 6)()
        self.libc.capget(header, sets)
        kept = sets[0] & _IGNORE_FILE_PERMISSIONS
        self.libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept))
        self.libc.prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)
        if self.seccomp and self._restrict_calls():
            layers.append("seccomp")
        return layers

    def _restrict_files(self, scratch: Path) -> bool:
        handled = (1 << _FILE_RIGHTS_BY_ABI.get(self.abi, _ALL_FILE_RIGHTS)) - 1
        # Newer kernels also keep TCP, signals and abstract sockets within the process.
        network = _BIND_AND_CONNECT if self.abi >= _TCP_SINCE_ABI else 0
        scopes = _SOCKETS_AND_SIGNALS if self.abi >= _SCOPES_SINCE_ABI else 0
        attributes = struct.pack("QQQ", handled, network, scopes)
        ruleset = self.libc.syscall(_CREATE_RULESET, attributes, len(attributes), 0)
        for descriptor, access in [*self.rules, (os.open(scratch, os.O_PATH), _USE_SCRATCH)]:
            rule = struct.pack("=Qi", access & handled, descriptor)
            self.libc.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
            os.close(descriptor)
        return self.libc.syscall(_RESTRICT_SELF, ruleset, 0) == 0

    def _restrict_calls(self) -> bool:
        seccomp = self.seccomp
        assert seccomp
        rules, equals = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM)), seccomp.EQ
        allowed = [(name,) for name in _HARMLESS_CALLS.split()] + [
            ("clone", seccomp.Arg(0, seccomp.MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD)),
            ("kill", seccomp.Arg(0, equals, os.getpid())),
            ("tgkill", seccomp.Arg(0, equals, os.getpid())),
            ("prlimit64", seccomp.Arg(0, equals, 0), seccomp.Arg(2, equals, 0)),
            *(("fcntl", seccomp.Arg(1, equals, command)) for command in _HARMLESS_FCNTLS),
            *(("ioctl", seccomp.Arg(1, equals, command)) for command in _HARMLESS_IOCTLS),
        ]
        for rule in allowed:
            with contextlib.suppress(OSError):  # a call that this architecture does not have
                rules.add_rule(seccomp.ALLOW, *rule)
        try:
            rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")  # libc then uses `clone`
            rules.load()
        except OSError:
            return False
        return True


def _reading_rules(path: Path, hidden: list[Path]) -> Iterator[tuple[int, int]]:
    """Rules that open all of `path` but the hidden folders in it. Landlock has no "except"."""
    if path in hidden or not path.exists():
        return
    if not any(secret.is_relative_to(path) for secret in hidden):
        rights = _READ_FILE | _READ_FOLDER if path.is_dir() else _READ_FILE
        yield os.open(path, os.O_PATH), rights
        return
    yield os.open(path, os.O_PATH), _READ_FOLDER
    for child in path.iterdir():
        if not child.is_symlink() and not child.name.endswith(".dist-info"):
            yield from _reading_rules(child, hidden)


def _is_public(path: Path) -> bool:
    folders = [folder for folder in [path.resolve(), *path.resolve().parents] if folder.is_dir()]
    return all(folder.stat().st_mode & stat.S_IXOTH for folder in folders)
