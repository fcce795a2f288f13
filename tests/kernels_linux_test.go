package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/kernel"
)

func TestEngineFitsTheKernel(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	if onCgroup() && kernel.ProbeLandlock().Scopes() {
		w.inside("cat", "/.cordon").prints("cgroup\n")
	} else {
		w.inside("cat", "/.cordon").prints("namespace\n")
		w.cordon("run", "--engine", "cgroup", "true").exits(125).says("the cgroup engine is not available")
	}
}

func TestRedirectedFilesOnAnyKernel(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		input, log := w.write("~/input", "one\ntwo\n"), w.write("~/log", "hunter2\n")
		w.sh("{ cordon run -- sh -c 'read a; echo $a'; cordon run -- true; cat; } <" + input).prints("one\ntwo\n")
		w.sh("cordon run -- sh -c 'exec 2>/dev/null; echo planted > /dev/stdin; true' <" + input)
		require.Equal(t, "one\ntwo\n", w.read(input))
		w.sh("cordon run -- sh -c 'exec 3>&1; timeout 0.2 cat /dev/fd/3 >copy 2>&1; echo a; echo b >&2' >>" + log + " 2>&1").ok()
		require.Equal(t, "hunter2\na\nb\n", w.read(log))
		require.NotContains(t, w.read("copy"), "hunter2")
	})
}
