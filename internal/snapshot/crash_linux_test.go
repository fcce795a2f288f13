package snapshot

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const victimVariable = "SNAPSHOT_TEST_VICTIM"

// The victim works in init, which runs on the first thread: the one that is traced.
func init() {
	if os.Getenv(victimVariable) == "" {
		return
	}
	b := benchIn(nil, os.Args[1], os.Args[2], os.Args[3])
	var err error
	if os.Getenv(victimVariable) == "save" {
		_, _, err = b.store.Save(context.Background(), b.Project, b.rules, "test")
	} else {
		_, err = b.store.Undo(b.rules, 1, nil)
	}
	if err != nil {
		panic(err)
	}
	os.Exit(0)
}

// killedAt runs a save or an undo, and kills it as it is about to make its nth
// change to a disk. It is false if there were fewer.
func (b *bench) killedAt(job string, n int) bool {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := exec.Command("/proc/self/exe", b.base, b.Root[len(b.base)+1:], b.GitDir)
	cmd.Env, cmd.Stderr = []string{victimVariable + "=" + job, "GODEBUG=asyncpreemptoff=1"}, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	require.NoError(b.t, cmd.Start())
	defer cmd.Process.Release() //nolint:errcheck // it has been waited for
	changes := []uint64{unix.SYS_WRITE, unix.SYS_COPY_FILE_RANGE, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_UNLINKAT, unix.SYS_MKDIRAT, unix.SYS_SYMLINKAT, unix.SYS_FCHMOD}
	pid := cmd.Process.Pid
	for {
		var status unix.WaitStatus
		_, err := unix.Wait4(pid, &status, 0, nil)
		require.NoError(b.t, err)
		if !status.Stopped() {
			require.True(b.t, status.Signaled() || status.ExitStatus() == 0)
			return status.Signaled()
		}
		var info struct {
			op   uint8
			_    [23]byte
			call uint64
		}
		_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(pid), unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
		if info.op == unix.PTRACE_SYSCALL_INFO_ENTRY && slices.Contains(changes, info.call) {
			if n--; n == 0 {
				require.NoError(b.t, unix.Kill(pid, unix.SIGKILL))
				continue
			}
		}
		require.NoError(b.t, unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACESYSGOOD))
		require.NoError(b.t, unix.PtraceSyscall(pid, 0))
	}
}

// atEveryStep kills a job at each of its steps in turn, each time from the same start.
func (b *bench) atEveryStep(job string, atLeast int, check func()) {
	b.sh("mkdir ../start; cp -a ../[!s]* ../state ../start")
	steps := 0
	for b.killedAt(job, steps+1) {
		steps++
		check()
		b.sh("cd ..; chmod -R u+w [!s]*; rm -rf [!s]* state; cp -a start/* .")
	}
	b.t.Log(steps, "steps")
	require.Greater(b.t, steps, atLeast)
}

func TestUndoSurvivesACrashAtAnyStep(t *testing.T) {
	t.Parallel()
	b := newBench(t, "git init -q; mkdir d ro; echo a > a; echo b > d/b; echo r > ro/r; ln -s a l; git add a; git commit -qm one; chmod 555 ro")
	before := b.picture()
	b.save()
	b.sh("rm -rf .git d l; echo d > d; echo changed > a; mkdir l; echo new > l/new; echo changed > ro/r")
	wrecked := b.picture()
	b.atEveryStep("undo", 60, func() {
		// Once all is done, running it again would take it back.
		if list, _ := b.store.List(); list[0].Undo == nil || !list[0].Undo.Finished {
			report := b.undo(0)
			require.Equal(t, []int{1, 2}, []int{report.To.Number, report.Saved})
		}
		require.Equal(t, before, b.picture())
		require.Equal(t, 2, b.undo(0).To.Number)
		require.Equal(t, wrecked, b.picture())
	})
}

func TestCrashedUndoCanBeTakenBack(t *testing.T) {
	t.Parallel()
	b := newBench(t, "mkdir d; echo a > a; echo b > d/b")
	b.save()
	b.sh("rm -r d; echo d > d; echo changed > a; echo new > new")
	wrecked := b.picture()
	b.atEveryStep("undo", 15, func() {
		if len(b.numbers()) > 1 {
			_, err := b.store.Undo(b.rules, 2, nil)
			require.NoError(t, err)
		}
		require.Equal(t, wrecked, b.picture())
	})
}

func TestCrashedUndoSparesOtherWorktrees(t *testing.T) {
	t.Parallel()
	b := newBench(t, "git init -q; echo a > a; git add a; git commit -qm one; git worktree add -q -b topic/x ../linked; git pack-refs --all")
	linked := b.worktree("linked")
	own := b.sh(gitsView)
	b.save()
	b.sh(worksOn)
	other := linked.sh("{ " + worksOn + "git pack-refs --all; }; " + gitsView)
	b.atEveryStep("undo", 20, func() {
		_, err := b.store.Undo(b.rules, 1, nil)
		require.NoError(t, err)
		require.Equal(t, own+other, b.sh(gitsView+"; cd ../linked; "+gitsView))
	})
}

func TestSnapshotSurvivesACrashAtAnyStep(t *testing.T) {
	t.Parallel()
	b := newBench(t, "echo a > a; echo b > b")
	first := b.picture()
	b.save()
	b.sh("echo changed > a; seq 200000 > big")
	second := b.picture()
	b.atEveryStep("save", 4, func() {
		require.Equal(t, 2, b.save().Number)
		require.Less(t, b.stored(), int64(1_400_000), "nothing of the first try stays")
		b.sh("rm a b big")
		b.undo(2)
		b.is(second)
		b.undo(1)
		b.is(first)
	})
}
