package main

import (
	"fmt"

	"cordon/tests/lab"
)

// snapshot sets what --snapshot adds to a launch beside `git status`, with 100,000 files.
func (b *bench) snapshot() {
	const gitStatus, launch = "git status", "launch"
	dir := b.largeTree()
	timed := func(args ...string) float64 { return b.millis(dir, args...) }
	withSnapshot := func() float64 { return timed(lab.Bin+"/cordon", "run", "--snapshot", "--", "/bin/true") }
	trials := []trial{
		{launch, func() float64 { return timed(lab.Bin+"/cordon", "run", "--", "/bin/true") }},
		{gitStatus, func() float64 { return timed("git", "status") }},
		{"nothing changed", func() float64 { withSnapshot(); return withSnapshot() }},
		{"one file changed", func() float64 { b.run(dir, "sh", "-c", "echo >> 0/0/0"); return withSnapshot() }},
	}
	first := withSnapshot()
	figures := medians(10, trials)
	b.print(gitStatus, fmt.Sprintf("%.0f ms", figures[gitStatus]))
	b.print("first snapshot", fmt.Sprintf("%.0f ms", first-figures[launch]))
	for _, t := range trials[2:] {
		added := figures[t.name] - figures[launch]
		b.print(t.name, fmt.Sprintf("%.0f ms", added), fmt.Sprintf("%.2f of git status", added/figures[gitStatus]))
	}
	b.run(dir, "git", "checkout", "-q", "0/0/0")
}
