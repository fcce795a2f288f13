package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"cordon/tests/lab"
)

type row struct {
	name string
	run  func()
}

func (b *bench) rows() []row {
	return []row{
		{"launch to exit of true", b.launch},
		{"the same with 100,000 files", b.largeProject},
		{"helper memory", b.memory},
		{"1 GiB download by name", func() { b.download("allowed.test", both(0.70)) }},
		{"1 GiB download by address", func() { b.download(lab.OtherAddr, targets{onCgroup: 0.95}) }},
		{"1,000 new connections", b.connections},
		{"one hook call", b.hook},
		{"git status and a build, launch excluded", b.work},
		{"what the shim adds to claude --version", b.shim},
		{"the host's own traffic beside 50 launches on the cgroup engine", b.bystander},
		{"one broker call", b.broker},
		{"an ssh login, against one through ssh-agent", b.sshLogin},
		{"the token swap", b.tokenSwap},
		{"a snapshot of 100,000 files", b.snapshot},
		{"every command, on small and large inputs", b.commands},
	}
}

// targets are ratios to reach, by contender.
type targets map[string]float64

func both(target float64) targets { return targets{onNamespace: target, onCgroup: target} }

// report prints each contender's figure, its ratio to a reference, and its target.
func (b *bench) report(figures map[string]float64, unit, reference string, wanted targets, atLeast bool) {
	for _, c := range b.contenders {
		if figure, ok := figures[c.name]; ok {
			ratio := figure / figures[reference]
			b.print(c.name, fmt.Sprintf("%.1f %s", figure, unit), fmt.Sprintf("%.2f of %s", ratio, reference), against(ratio, wanted[c.name], atLeast))
		}
	}
}

func (b *bench) launch() {
	trials := b.each(false, func(with func(...string) []string) float64 { return b.millis(b.project, with("/bin/true")...) })
	b.report(medians(100, trials), "ms", codex, targets{onNamespace: 0.25, onCgroup: 1.0 / 3}, false)
}

// largeTree returns a repository of 100,000 files and a small C program.
func (b *bench) largeTree() string {
	dir := b.home + "/large"
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	for i := range 100_000 {
		b.write(fmt.Sprintf("large/%d/%d/%d", i%50, i/50%40, i), "")
	}
	for i := range 60 {
		b.write(fmt.Sprintf("large/src/%d.c", i), fmt.Sprintf("#include <stdio.h>\n#include <stdlib.h>\nint f%d(void) { return puts(getenv(\"HOME\")); }\n", i))
	}
	b.write("large/.gitignore", "*.o\n")
	must(lab.Alice.Own(dir))
	b.run(dir, "sh", "-c", "git init -q && git add . && git -c gc.auto=0 commit -qm files && sync")
	return dir
}

func (b *bench) largeProject() {
	large := b.largeTree()
	var trials []trial
	for _, dir := range []string{b.project, large} {
		for _, t := range b.each(false, func(with func(...string) []string) float64 { return b.millis(dir, with("/bin/true")...) }) {
			trials = append(trials, trial{t.name + dir, t.measure})
		}
	}
	figures := medians(50, trials)
	for _, c := range b.contenders {
		ratio := figures[c.name+large] / figures[c.name+b.project]
		b.print(c.name, fmt.Sprintf("%.1f ms", figures[c.name+large]), fmt.Sprintf("%.2f of an empty project", ratio), against(ratio, both(1.10)[c.name], false))
	}
}

// memory also gives the part that no other launch shares.
func (b *bench) memory() {
	of := func(field string) map[string]float64 {
		return medians(5, b.each(false, func(with func(...string) []string) float64 {
			pid, end := b.idle(with, "curl -so /dev/null http://allowed.test/")
			defer end()
			return helperKiB(strconv.Itoa(pid), field) / 1024
		}))
	}
	resident, own := of("VmRSS:"), of("RssAnon:")
	for _, c := range b.contenders[1:] {
		b.print(c.name, fmt.Sprintf("%.1f MiB", resident[c.name]), fmt.Sprintf("%.1f its own", own[c.name]),
			fmt.Sprintf("%.2f of codex", resident[c.name]/resident[codex]), against(resident[c.name], both(15)[c.name], false))
	}
}

// helperKiB adds up the resident memory of a process tree, without the command itself.
func helperKiB(pid, field string) (kib float64) {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	if fields := strings.Fields(string(status)); len(fields) < 2 || fields[1] == "cat" || fields[1] == "sh" {
		return 0
	}
	_, rss, _ := strings.Cut(string(status), field)
	_, _ = fmt.Sscan(rss, &kib)
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			kib += helperKiB(child, field)
		}
	}
	return kib
}

// timedInside has the sandboxed shell time a script, which leaves the launch out.
func (b *bench) timedInside(dir string, with func(...string) []string, script string) float64 {
	out := b.run(dir, with("/bin/bash", "-ec", "start=$EPOCHREALTIME\n"+script+"\necho $start $EPOCHREALTIME")...)
	var start, end float64
	_, err := fmt.Sscan(out, &start, &end)
	must(err)
	return (end - start) * 1000
}

const connect1000 = "curl -fsS -H 'Connection: close' 'http://allowed.test/[1-1000]' >/dev/null"

func fetch(host string) string { return "curl -fsS -o /dev/null http://" + host + "/bytes/1073741824" }

func (b *bench) download(host string, wanted targets) {
	trials := b.each(true, func(with func(...string) []string) float64 {
		return 1024 / b.timedInside(b.project, with, fetch(host)) * 1000
	})
	b.report(medians(9, trials), "MiB/s", direct, wanted, true)
}

func (b *bench) connections() {
	trials := b.each(true, func(with func(...string) []string) float64 {
		return b.timedInside(b.project, with, connect1000)
	})
	b.report(medians(9, trials), "ms", direct, both(1.65), false)
}

func hookCall(dir string) string {
	return `{"hook_event_name":"PreToolUse","tool_name":"Bash","cwd":"` + dir + `","tool_input":{"command":"git status && npm test 2>&1 | tail -20"}}`
}

// hook runs both programs in turn inside one launch, each on the same input.
func (b *bench) hook() {
	b.write("project/call", hookCall(b.project))
	for _, c := range b.contenders {
		if both(1)[c.name] == 0 {
			continue
		}
		var empty, hook float64
		_, err := fmt.Sscan(b.run(b.project, append(c.prefix, "probe", "race", "call", lab.Bin+"/empty", "/.guard/cordon-hook")...), &empty, &hook)
		must(err)
		b.print(c.name, fmt.Sprintf("%.2f ms", hook), fmt.Sprintf("%.2f of an empty Go program", hook/empty), against(hook/empty, 1.5, false))
	}
}

func (b *bench) work() {
	large := b.largeTree()
	// bubblewrap's root is read-only, so it cannot build.
	trials := b.each(true, func(with func(...string) []string) float64 {
		return b.timedInside(large, with, "git --no-optional-locks status -s >/dev/null; cd src; for c in *.c; do cc -O2 -c $c; done")
	})
	b.report(medians(15, trials), "ms", direct, both(1.03), false)
}

func (b *bench) shim() {
	timed := func(args ...string) func() float64 { return func() float64 { return b.millis(b.project, args...) } }
	figures := medians(60, []trial{
		{"real", timed(lab.Tools+"/node_modules/.bin/claude", "--version")},
		{"shim", timed(b.installed("claude"), "--version")},
		{"true", timed(b.installed("cordon"), "run", "--", "/bin/true")},
	})
	added := figures["shim"] - figures["real"]
	b.print("unconfined", fmt.Sprintf("%.1f ms", figures["real"]))
	b.print("cordon", fmt.Sprintf("%.1f ms more", added), fmt.Sprintf("%.2f of a launch of true", added/figures["true"]), against(added/figures["true"], 1, false))
}

// idle starts a command that runs first, and then waits for end.
func (b *bench) idle(with func(...string) []string, first string) (pid int, end func()) {
	cmd := lab.Alice.Command(b.project, b.env, with("/bin/sh", "-c", first+"; echo; exec cat")...)
	in, err := cmd.StdinPipe()
	must(err)
	out, err := cmd.StdoutPipe()
	must(err)
	must(cmd.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	must(err)
	return cmd.Process.Pid, func() {
		in.Close()
		must(cmd.Wait())
	}
}

func (b *bench) bystander() {
	if !lab.Privileged() {
		return
	}
	bare := func(args ...string) []string { return args }
	confined := func(args ...string) []string {
		return append([]string{b.installed("cordon"), "run", "--engine", "cgroup", "--"}, args...)
	}
	for _, load := range [][2]string{{"1 GiB download", fetch("allowed.test")}, {"1,000 connections", connect1000}} {
		beside := func(launches int) trial {
			return trial{strconv.Itoa(launches), func() float64 {
				for range launches {
					_, end := b.idle(confined, "true")
					defer end()
				}
				time.Sleep(10 * settle)
				return b.timedInside(b.project, bare, load[1])
			}}
		}
		figures := medians(15, []trial{beside(0), beside(1), beside(50)})
		b.print(load[0], fmt.Sprintf("%.1f ms alone", figures["0"]), fmt.Sprintf("%.2f beside one", figures["1"]/figures["0"]), fmt.Sprintf("%.2f beside 50", figures["50"]/figures["0"]))
	}
}
